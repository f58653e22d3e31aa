"""The use of judges: its log, queued runs, probe results, graded candidates and suites."""

from datetime import datetime
from typing import Any

from sqlmodel import Field, SQLModel

from judgeops.model.identity import new_id, now
from judgeops.store.tables.base import Json, SetHistory


class JudgeUseRow(SetHistory, table=True):
    """Written before the first call, so that a killed run is logged too. `totals` is None until
    the use ends. `candidate` is the content hash of graded outputs."""

    __tablename__ = "judge_uses"

    judge: str
    by: str
    purpose: str
    candidate: str | None = None
    totals: dict[str, Any] | None = Field(default=None, sa_type=Json)


class ProbeRow(SetHistory, table=True):
    """One probe of one judge version; `result` is a `model.probes.Probe`. The latest applies."""

    __tablename__ = "probes"

    judge: str
    version_id: str
    name: str
    result: dict[str, Any] = Field(sa_type=Json)


class ProbeCasesRow(SetHistory, table=True):
    """A criterion's reviewed cases. The latest row holds all of them."""

    __tablename__ = "probe_cases"

    criterion: str
    by: str
    cases: list[dict[str, Any]] = Field(sa_type=Json)


class PromptTrialRow(SetHistory, table=True):
    """What was paid for or fixed while trying new prompts: a reply, a writer's proposal or a bank
    of examples. `trial` is a hash of what it was for."""

    __tablename__ = "prompt_trials"

    trial: str = Field(index=True)
    content: dict[str, Any] = Field(sa_type=Json)


class CandidateRow(SQLModel, table=True):
    """A file of outputs as it was first graded: its items as compressed JSON."""

    __tablename__ = "candidates"

    set_id: int = Field(foreign_key="sets.id", primary_key=True)
    hash: str = Field(primary_key=True)
    items: bytes
    time: datetime = Field(default_factory=now)


class GradeRow(SQLModel, table=True):
    """One answer about a candidate's item. These are separate from the set's verdicts. `item`
    is the index in the candidate, and its latest row applies."""

    __tablename__ = "grades"

    set_id: int = Field(foreign_key="sets.id", primary_key=True)
    hash: str = Field(primary_key=True)
    version_id: str = Field(primary_key=True)
    sequence: int = Field(primary_key=True)
    item: int
    answer: dict[str, Any] = Field(sa_type=Json)


class SuiteRow(SQLModel, table=True):
    __tablename__ = "suites"

    hash: str = Field(primary_key=True)
    suite: dict[str, Any] = Field(sa_type=Json)
    by: str
    time: datetime = Field(default_factory=now)


class JudgeRunRow(SQLModel, table=True):
    """A judge run, which is done with the name and role of whoever asked for it. `starts` counts
    the attempts that have not ended. The latest has made `done` of its `total` calls."""

    __tablename__ = "judge_run_jobs"

    id: str = Field(default_factory=new_id, primary_key=True)
    set_id: int = Field(foreign_key="sets.id")
    judge: str
    by: str
    role: str
    options: dict[str, Any] = Field(sa_type=Json)
    state: str = Field(default="queued", index=True)
    requested: datetime = Field(default_factory=now)
    result: dict[str, Any] | None = Field(default=None, sa_type=Json)
    error: str | None = Field(default=None, sa_type=Json)
    starts: int = 0
    done: int = 0
    total: int = 0
