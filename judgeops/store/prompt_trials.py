"""Read and write the `prompt_trials` table."""

from collections.abc import Iterable
from typing import Any

from sqlmodel import col, select

from judgeops.store.database import Database
from judgeops.store.tables.judges import PromptTrialRow


def read_trial(database: Database, set_id: int, trial: str) -> list[dict[str, Any]]:
    """Oldest first."""
    query = select(PromptTrialRow).filter_by(set_id=set_id, trial=trial)
    with database.read() as session:
        return [row.content for row in session.exec(query.order_by(col(PromptTrialRow.time)))]


def add_to_trial(
    database: Database, set_id: int, trial: str, contents: Iterable[dict[str, Any]]
) -> None:
    with database.write() as session:
        session.add_all(PromptTrialRow(set_id=set_id, trial=trial, content=it) for it in contents)
