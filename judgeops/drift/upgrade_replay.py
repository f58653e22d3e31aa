"""Replay a recorded upgrade through a real monitor, with no model and no network."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from judgeops.access import OPERATOR
from judgeops.drift.answers import SentVerdict
from judgeops.drift.check import check_drift
from judgeops.drift.monitors import export_canary, set_up_monitor, take_baseline
from judgeops.drift.results import DriftCheck
from judgeops.files.folder.reading import read_folder
from judgeops.files.table.reading import read_table
from judgeops.model.identity import new_id
from judgeops.model.records import Contents, Verdict
from judgeops.sets.importing import import_contents
from judgeops.workspace import Workspace


def replay_upgrade(
    workspace: Workspace, folder: Path, judge: str, upgrade: Path, *, name: str
) -> DriftCheck:
    """Store a one-criterion set as the new set `name`, with one judge, and monitor that judge
    while the verdicts in `upgrade` silently take the place of its own. No alert is sent.

    Returns the check that caught the change, with its incident as it ended.
    """
    contents = read_folder(folder)
    judges = {judge: contents.definition.judges[judge]}
    definition = contents.definition.model_copy(update={"name": name, "judges": judges})
    verdicts = [verdict for verdict in contents.verdicts if verdict.judge == judge]
    contents = replace(contents, definition=definition, verdicts=verdicts)
    import_contents(workspace, OPERATOR, contents)
    before = {verdict.item_id: verdict.value for verdict in verdicts}
    after = {row.text("item_id"): row.text("verdict") or None for row in read_table(upgrade)}
    monitor = (workspace, OPERATOR, name, judge)

    def graded(values: Mapping[str, str | None]) -> list[SentVerdict]:
        canary = export_canary(*monitor)
        return [
            SentVerdict(
                item_id=item["id"],
                verdict=values[item["id"]],
                repeat=repeat + 1,
                response_id=new_id(),
            )
            for item in canary.items
            for repeat in range(canary.repeats)
        ]

    set_up_monitor(*monitor, {"alerts": (), "top_up": 0})
    take_baseline(*monitor, {}, graded(before))
    check_drift(*monitor, graded(before))
    caught = check_drift(*monitor, graded(after))
    criterion = definition.criterion_name(None)
    regraded = [Verdict(key, criterion, judge, v, version="upgrade") for key, v in after.items()]
    import_contents(workspace, OPERATOR, Contents(definition, verdicts=regraded, declared=False))
    incident = check_drift(*monitor).incident
    take_baseline(*monitor, {}, graded(after))
    return caught.model_copy(update={"incident": incident})
