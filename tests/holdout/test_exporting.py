from sqlalchemy import event

from judgeops.access import OPERATOR
from judgeops.holdout.exporting import exported
from judgeops.model.records import Contents, Verdict
from judgeops.sets.importing import import_contents
from judgeops.store.items import CHUNK
from tests.support.sets import contents


def test_a_version_with_few_verdicts_costs_as_many_queries_in_a_large_set_as_in_a_small(workspace):
    asked = []
    event.listen(workspace.db.engine, "after_cursor_execute", lambda *call: asked.append(call))

    def queries(size):
        given = contents(size, name=f"set-{size}")
        verdicts = [Verdict(f"i{n}", "correct", "cheap", "pass") for n in (size - 1, 0)]
        import_contents(workspace, OPERATOR, Contents(given.definition, given.items, [], verdicts))
        with exported(workspace, OPERATOR, given.definition.name) as found:
            asked.clear()
            assert [each.item_id for each in found.verdicts] == ["i0", f"i{size - 1}"]
            return len(asked)

    assert queries(3 * CHUNK) == queries(30) > 0
