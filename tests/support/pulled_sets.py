"""Read back what a pull stored."""

from sqlalchemy import select

from judgeops.sets.opening import open_pool
from judgeops.store.labels import LABELS


class Pulled:
    def __init__(self, workspace, name="support"):
        self.workspace, self.pool = workspace, open_pool(workspace, name)
        self.items = {item.id: item for item in self.pool.items(range(self.pool.size))}
        self.ids = list(self.items)

    def verdicts(self, judge, criterion=None):
        """The current version's verdicts, by item."""
        version = self.pool.version(judge, criterion or judge)
        records = self.pool.verdict_records(version, range(self.pool.size))
        return {self.ids[at]: verdicts[-1].value for at, verdicts in records if verdicts}

    def labels(self):
        """Each rater's current answer, by item, rater and kind."""
        query = select(LABELS).filter_by(set_id=self.pool.set_id).order_by(LABELS.c.id)
        rows = {
            (self.ids[it.position], it.rater, it.kind): it for it in self.workspace.db.rows(query)
        }
        return {key: row.value for key, row in rows.items() if not row.retracted}


def counts(pull):
    return pull.added.items, pull.added.verdicts, pull.added.labels
