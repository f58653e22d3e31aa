"""An undo renumbers items, so each table needs an answer to what it does with their positions."""

import pytest
from sqlalchemy import select

import judgeops
from judgeops.sets.opening import open_pool
from judgeops.store.tables import all_tables
from tests.support.rating import Rater, draw
from tests.support.simulated_traffic import add_traffic

TABLES = {
    "renumbered in store/undoing/rows.py": """
        deleted_judges imports items judge_versions labels leases queue retired_items rounds sets
        verdicts""",
    "renumbered in curation/monitor_positions.py": """
        drift_baselines drift_checks drift_incidents monitors""",
    "a cache, which is dropped": "queue_stamps search_index snapshots",
    "loses what the import brought, or what names its items by id": """
        assisted_reviews column_mappings example_changes""",
    "fingerprints, which stop matching where an item has moved": """
        certificates holdout_looks holdout_views shown_limits""",
    "recognises items by id or by content": """
        deleted_sets drift_doubts holdout_undos prompt_trials tombstones""",
    "numbers the outputs of runs, which do not move": """
        candidates grades referrals referred_outputs""",
    "holds no position": """
        alert_deliveries assisted_enrolments assisted_workloads campaign_changes change_log consents
        credentials definition_changes holdout_gradings holdout_grants judge_run_jobs judge_uses
        pending_purges people probe_cases probes pull_failures retirements secrets suites
        withdrawals""",
}
OF_RUNS = {"referrals.positions", "referred_outputs.position"}
POSITIONS = [
    column
    for table in all_tables().sorted_tables
    for column in table.c
    if "position" in column.name and str(column) not in OF_RUNS
]


def test_every_table_is_accounted_for():
    assert sorted(" ".join(TABLES.values()).split()) == sorted(all_tables().tables)


@pytest.mark.parametrize("number", [1, 2])
def test_every_position_still_names_its_item(any_workspace, number):
    workspace = any_workspace
    for start in (0, 100, 200):
        add_traffic(workspace, range(start, start + 40), labelled=False)
    draw(workspace, 60)
    Rater(workspace, "bo").work(most=30)

    def named(column):
        positions = [at for (at,) in workspace.db.rows(select(column))]
        return sorted(int(it.id[1:]) for it in open_pool(workspace, "tickets").items(positions))

    kept = {str(it): [n for n in named(it) if n // 100 != number - 1] for it in POSITIONS}
    assert all(max(ids, default=0) >= 200 for ids in kept.values()), "give each table a later item"
    judgeops.Client().undo_import("tickets", number=number)
    assert {str(column): named(column) for column in POSITIONS} == kept
