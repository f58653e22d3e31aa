"""How erasure treats each column that can hold text. A test fails while one is missing here."""

from collections.abc import Iterator
from typing import Literal

from sqlalchemy import Column, ColumnElement, Table, select, true

from judgeops.store.tables import all_tables

Treatment = Literal["rewritten", "swept", "person", "plain"]
"""
- rewritten: `copies`, `candidates` or `people` has code for it.
- swept: JSON that goes through a `Redaction`, and in which a person's name is replaced.
- person: a person's name, which becomes a pseudonym.
- plain: ids, hashes, codes, answers, and the names of sets, criteria, judges and strata.
"""

COLUMNS: dict[str, dict[Treatment, str]] = {
    "alert_deliveries": {
        "swept": "alert problem",
        "plain": "alert_id channel monitor_id incident_id",
    },
    "assisted_enrolments": {"person": "rater", "plain": "id review"},
    "assisted_reviews": {"swept": "design", "person": "by", "plain": "id"},
    "assisted_workloads": {"person": "rater", "plain": "id review scales"},
    "campaign_changes": {"person": "by", "plain": "id campaign"},
    "candidates": {"rewritten": "items", "plain": "hash"},
    "certificates": {
        "rewritten": "labels",
        "person": "by",
        "plain": "id judge criterion version rubric scope verdicts limits results",
    },
    "change_log": {"swept": "summary effects", "person": "by", "plain": "id set_name action"},
    "column_mappings": {"rewritten": "mapping", "plain": "id"},
    "consents": {"rewritten": "rater"},
    "credentials": {"rewritten": "person label", "plain": "hash kind"},
    "definition_changes": {"swept": "before", "person": "by", "plain": "id"},
    "deleted_judges": {"plain": "id judge role configurations verdicts"},
    "deleted_sets": {"swept": "tries", "plain": "name key sketch"},
    "drift_baselines": {"swept": "baseline", "plain": "id monitor_id"},
    "drift_checks": {"swept": "result", "plain": "id monitor_id status"},
    "drift_doubts": {"swept": "summary findings", "plain": "id judge monitor plan since"},
    "drift_incidents": {
        "swept": "summary next_step findings plan outcome",
        "person": "acknowledged_by",
        "plain": "id monitor_id stage stamp",
    },
    "example_changes": {
        "rewritten": "note",
        "person": "by",
        "plain": "id item_id criterion use value",
    },
    "grades": {"rewritten": "answer", "plain": "hash version_id"},
    "holdout_gradings": {"person": "by", "plain": "id candidate versions"},
    "holdout_grants": {"person": "by", "plain": "id"},
    "holdout_looks": {
        "person": "by",
        "plain": "id attempt judge role criterion version strata verdicts sources",
    },
    "holdout_undos": {"person": "by", "plain": "id seen"},
    "holdout_views": {"person": "by", "plain": "id attempt criterion verdicts weights breakdowns"},
    "imports": {"swept": "source changes state", "person": "by", "plain": "added known arrays"},
    "items": {"rewritten": "fields body", "plain": "item_id"},
    "judge_run_jobs": {
        "swept": "result error",
        "person": "by",
        "plain": "id judge role options state",
    },
    "judge_uses": {"swept": "totals", "person": "by", "plain": "id judge purpose candidate"},
    "judge_versions": {"swept": "version", "plain": "version_id"},
    "labels": {
        "rewritten": "note marks",
        "person": "rater",
        "plain": "criterion kind value order rubric uid",
    },
    "leases": {"rewritten": "rater suggestion", "plain": "handle kind order rubrics"},
    "monitors": {
        "swept": "failure objection",
        "person": "by",
        "plain": "id judge options reply_ids signatures reference_labels objection_scope",
    },
    "pending_purges": {"plain": "id"},
    "people": {"rewritten": "key name", "plain": "role"},
    "probe_cases": {"rewritten": "cases", "person": "by", "plain": "id criterion"},
    "probes": {"swept": "result", "plain": "id judge version_id name"},
    "prompt_trials": {"swept": "content", "plain": "id trial"},
    "pull_failures": {"swept": "message", "plain": "source"},
    "queue": {"rewritten": "needs spent", "plain": "wanted"},
    "queue_stamps": {"plain": "stamp"},
    "referrals": {
        "swept": "version",
        "person": "by",
        "plain": "id candidate criterion rubric places positions",
    },
    "referred_outputs": {"rewritten": "fields body", "plain": "key"},
    "retired_items": {"swept": "rule", "person": "by", "plain": "id arrays"},
    "retirements": {"person": "by", "plain": "id round"},
    "rounds": {"swept": "info", "plain": "id arrays"},
    "search_index": {"rewritten": "postings", "plain": "rules"},
    "secrets": {"plain": "name value"},
    "sets": {"swept": "definition", "plain": "name field_names writer"},
    "shown_limits": {"rewritten": "labels", "plain": "id attempt limits"},
    "snapshots": {"rewritten": "arrays", "plain": "key"},
    "suites": {"swept": "suite", "person": "by", "plain": "hash"},
    "tombstones": {"plain": "id kind subject key hashes"},
    "verdicts": {"rewritten": "extra"},
    "withdrawals": {"person": "rater"},
}


def columns_treated(treatment: Treatment) -> Iterator[Column[object]]:
    tables = all_tables().tables
    for name, treatments in COLUMNS.items():
        yield from (tables[name].c[it] for it in treatments.get(treatment, "").split())


def in_set(table: Table, set_id: int) -> ColumnElement[bool] | None:
    """Selects a set's rows, through the tables that they refer to. None if no set owns any."""
    if table.name == "sets":
        return table.c.id == set_id
    if "set_id" in table.c:
        return table.c.set_id == set_id
    for key in sorted(table.foreign_keys, key=lambda key: bool(key.parent.nullable)):
        if (owned := in_set(key.column.table, set_id)) is not None:
            return key.parent.in_(select(key.column).where(owned))
    return None


def in_reach(table: Table, set_id: int) -> ColumnElement[bool]:
    """A set's rows, or all those of a table that sets share."""
    owned = in_set(table, set_id)
    return true() if owned is None else owned
