"""Store the bundled set, with a campaign to label and an upgrade for the drift monitor to catch."""

from contextlib import suppress
from dataclasses import replace

from calibration_sets import DEMO
from judgeops.access import OPERATOR
from judgeops.campaigns.drawing import draw_round
from judgeops.campaigns.rounds import NothingToDrawError, RoundOrder
from judgeops.drift.upgrade_replay import replay_upgrade
from judgeops.files.folder.reading import LABELS, read_folder, read_parts
from judgeops.files.options import DEFAULTS
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import list_sets, stored_set
from judgeops.workspace import Workspace

SET = DEMO.name
UPGRADED_SET = f"{SET}_upgrade"
JUDGE = "flan-t5-base"


def load_set(workspace: Workspace) -> None:
    """A set that is already there is left as it is, with whatever was labelled or edited since."""
    if not _is_stored(workspace, SET):
        import_contents(workspace, OPERATOR, read_folder(DEMO))


def stage(workspace: Workspace) -> None:
    """Add the labels that certifying a better judge takes, open a campaign on the holdout, which
    the report shows, and replay the upgrade on a copy."""
    definition = stored_set(workspace, SET).definition
    if definition.criteria == read_folder(DEMO).definition.criteria:
        more = read_parts({LABELS: DEMO / "incidents.csv"}, definition, DEFAULTS, [])
        import_contents(workspace, OPERATOR, replace(more, declared=False))
    order = RoundOrder(labels=60, judge=JUDGE, split="holdout", overlap=0, seed=1, key="demo")
    with suppress(NothingToDrawError):
        draw_round(workspace, OPERATOR, SET, order)
    if not _is_stored(workspace, UPGRADED_SET):
        replay_upgrade(workspace, DEMO, JUDGE, DEMO / "upgrade.csv", name=UPGRADED_SET)


def _is_stored(workspace: Workspace, name: str) -> bool:
    return any(each.name == name for each in list_sets(workspace, OPERATOR))
