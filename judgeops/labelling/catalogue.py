"""What raters' requests need to know of every set, kept until a set changes."""

from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy import bindparam, exists, select
from sqlmodel import Session

from judgeops.errors import ForbiddenError
from judgeops.labelling.examples import declared_examples
from judgeops.labelling.queue import STAMPS
from judgeops.model.definition import SetDefinition
from judgeops.model.evidence import fields_in_prompts
from judgeops.model.identity import digest
from judgeops.store.sets import SETS, all_sets
from judgeops.store.tables.base import table
from judgeops.store.tables.labelling import ConsentRow
from judgeops.workspace import Workspace

_CONSENTS = table(ConsentRow)
_REVISIONS = (
    select(
        SETS.c.id,
        SETS.c.revision,
        STAMPS.c.revision,
        exists().where(_CONSENTS.c.rater == bindparam("who")),
    )
    .outerjoin(STAMPS, STAMPS.c.set_id == SETS.c.id)
    .where(SETS.c.revision > 0)
)


@dataclass(frozen=True, slots=True)
class Catalogue:
    """By set id. `known` gives the criteria of each known-answer item, by position. `edition`
    changes with any rubric, and with the fields that raters are shown."""

    definitions: dict[int, SetDefinition]
    known: dict[int, dict[int, list[str]]]
    edition: str


def open_catalogue(workspace: Workspace, session: Session, rater: str) -> tuple[Catalogue, bool]:
    """The catalogue, and whether a queue is out of date. One query checks the consent too."""
    rows = session.connection().execute(_REVISIONS, {"who": rater}).all()
    if rows and not rows[0][3]:
        raise ForbiddenError("Read the guidelines and give your consent before you label.")
    revisions = sorted((set_id, revision) for set_id, revision, _, _ in rows)
    stale = any(revision != checked for _, revision, checked, _ in rows)
    return workspace.columns.get("catalogue", revisions, lambda: _load(session)), stale


def _load(session: Session) -> Catalogue:
    sets = all_sets(session)
    known: dict[int, dict[int, list[str]]] = {each.id: defaultdict(list) for each in sets}
    for stored in sets:
        for example in declared_examples(session, stored, "known"):
            known[stored.id][example.position].append(example.criterion)
    rubrics = [[each.rubric for each in stored.definition.criteria.values()] for stored in sets]
    fields = [fields_in_prompts(stored.definition) for stored in sets]
    return Catalogue({each.id: each.definition for each in sets}, known, digest(rubrics, fields))
