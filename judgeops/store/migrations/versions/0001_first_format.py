"""The first format."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "consents",
        sa.Column("rater", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("rater", name="pk_consents"),
    )
    op.create_table(
        "people",
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("disabled", sa.Boolean(), nullable=False),
        sa.Column("created", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_people"),
    )
    op.create_table(
        "secrets",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("value", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_secrets"),
    )
    op.create_table(
        "sets",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("definition", sa.Text(), nullable=False),
        sa.Column("field_names", sa.Text(), nullable=False),
        sa.Column("item_count", sa.Integer(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("label_imports", sa.Integer(), nullable=False),
        sa.Column("field_edits", sa.Integer(), nullable=False),
        sa.Column("writer", sa.String(), nullable=False),
        sa.Column("created", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_sets"),
        sa.UniqueConstraint("name", name="uq_sets_name"),
    )
    op.create_table(
        "suites",
        sa.Column("hash", sa.String(), nullable=False),
        sa.Column("suite", sa.Text(), nullable=False),
        sa.Column("by", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("hash", name="pk_suites"),
    )
    op.create_table(
        "withdrawals",
        sa.Column("rater", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("rater", name="pk_withdrawals"),
    )
    op.create_table(
        "assisted_enrolments",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("review", sa.String(), nullable=False),
        sa.Column("rater", sa.String(), nullable=False),
        sa.Column("arm", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_assisted_enrolments_set_id"),
        sa.PrimaryKeyConstraint("set_id", "id", name="pk_assisted_enrolments"),
    )
    op.create_table(
        "assisted_reviews",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("by", sa.String(), nullable=False),
        sa.Column("design", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_assisted_reviews_set_id"),
        sa.PrimaryKeyConstraint("set_id", "id", name="pk_assisted_reviews"),
    )
    op.create_table(
        "assisted_workloads",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("review", sa.String(), nullable=False),
        sa.Column("rater", sa.String(), nullable=False),
        sa.Column("assisted", sa.Boolean(), nullable=False),
        sa.Column("scales", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_assisted_workloads_set_id"),
        sa.PrimaryKeyConstraint("set_id", "id", name="pk_assisted_workloads"),
    )
    op.create_table(
        "campaign_changes",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("campaign", sa.Text(), nullable=False),
        sa.Column("closed", sa.Boolean(), nullable=False),
        sa.Column("by", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_campaign_changes_set_id"),
        sa.PrimaryKeyConstraint("set_id", "id", name="pk_campaign_changes"),
    )
    op.create_table(
        "candidates",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("hash", sa.String(), nullable=False),
        sa.Column("items", sa.LargeBinary(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_candidates_set_id"),
        sa.PrimaryKeyConstraint("set_id", "hash", name="pk_candidates"),
    )
    op.create_table(
        "certificates",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("judge", sa.String(), nullable=False),
        sa.Column("criterion", sa.String(), nullable=False),
        sa.Column("version", sa.String(), nullable=False),
        sa.Column("rubric", sa.String(), nullable=False),
        sa.Column("by", sa.String(), nullable=False),
        sa.Column("issued", sa.DateTime(timezone=True), nullable=False),
        sa.Column("expires", sa.DateTime(timezone=True), nullable=False),
        sa.Column("revoked", sa.Boolean(), nullable=False),
        sa.Column("label_count", sa.Integer(), nullable=False),
        sa.Column("verdicts", sa.Text(), nullable=False),
        sa.Column("labels", sa.Text(), nullable=False),
        sa.Column("limits", sa.Text(), nullable=False),
        sa.Column("results", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_certificates_set_id"),
        sa.PrimaryKeyConstraint("set_id", "id", name="pk_certificates"),
    )
    op.create_table(
        "credentials",
        sa.Column("hash", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("person", sa.String(), nullable=False),
        sa.Column("label", sa.String(), nullable=False),
        sa.Column("created", sa.DateTime(timezone=True), nullable=False),
        sa.Column("expires", sa.Float(), nullable=True),
        sa.ForeignKeyConstraint(["person"], ["people.key"], name="fk_credentials_person"),
        sa.PrimaryKeyConstraint("hash", name="pk_credentials"),
    )
    op.create_index("ix_credentials_person", "credentials", ["person"], unique=False)
    op.create_table(
        "definition_changes",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("by", sa.String(), nullable=False),
        sa.Column("before", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_definition_changes_set_id"),
        sa.PrimaryKeyConstraint("set_id", "id", name="pk_definition_changes"),
    )
    op.create_table(
        "drift_doubts",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("judge", sa.String(), nullable=False),
        sa.Column("monitor", sa.String(), nullable=False),
        sa.Column("summary", sa.Text(), nullable=True),
        sa.Column("findings", sa.Text(), nullable=False),
        sa.Column("plan", sa.Text(), nullable=False),
        sa.Column("since", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_drift_doubts_set_id"),
        sa.PrimaryKeyConstraint("set_id", "id", name="pk_drift_doubts"),
    )
    op.create_table(
        "example_changes",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("item_id", sa.String(), nullable=False),
        sa.Column("criterion", sa.String(), nullable=False),
        sa.Column("use", sa.String(), nullable=False),
        sa.Column("value", sa.String(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("removed", sa.Boolean(), nullable=False),
        sa.Column("by", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_example_changes_set_id"),
        sa.PrimaryKeyConstraint("set_id", "id", name="pk_example_changes"),
    )
    op.create_table(
        "grades",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("hash", sa.String(), nullable=False),
        sa.Column("version_id", sa.String(), nullable=False),
        sa.Column("sequence", sa.Integer(), nullable=False),
        sa.Column("item", sa.Integer(), nullable=False),
        sa.Column("answer", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_grades_set_id"),
        sa.PrimaryKeyConstraint("set_id", "hash", "version_id", "sequence", name="pk_grades"),
    )
    op.create_table(
        "holdout_looks",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("attempt", sa.String(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("began", sa.DateTime(timezone=True), nullable=False),
        sa.Column("judge", sa.String(), nullable=False),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("criterion", sa.String(), nullable=False),
        sa.Column("version", sa.String(), nullable=False),
        sa.Column("by", sa.String(), nullable=False),
        sa.Column("risk", sa.Float(), nullable=False),
        sa.Column("strata", sa.Text(), nullable=False),
        sa.Column("verdicts", sa.Text(), nullable=False),
        sa.Column("sources", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_holdout_looks_set_id"),
        sa.PrimaryKeyConstraint("set_id", "id", name="pk_holdout_looks"),
    )
    op.create_index(
        "ix_holdout_looks_set_id_attempt_number",
        "holdout_looks",
        ["set_id", "attempt", "number"],
        unique=False,
    )
    op.create_table(
        "items",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("item_id", sa.String(), nullable=False),
        sa.Column("family", sa.BigInteger(), nullable=False),
        sa.Column("fields", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_items_set_id"),
        sa.PrimaryKeyConstraint("set_id", "position", name="pk_items"),
        sa.UniqueConstraint("set_id", "item_id", name="uq_items_set_id_item_id"),
    )
    op.create_table(
        "judge_run_jobs",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("judge", sa.String(), nullable=False),
        sa.Column("by", sa.String(), nullable=False),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("options", sa.Text(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("requested", sa.DateTime(timezone=True), nullable=False),
        sa.Column("result", sa.Text(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_judge_run_jobs_set_id"),
        sa.PrimaryKeyConstraint("id", name="pk_judge_run_jobs"),
    )
    op.create_index("ix_judge_run_jobs_state", "judge_run_jobs", ["state"], unique=False)
    op.create_table(
        "judge_uses",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("judge", sa.String(), nullable=False),
        sa.Column("by", sa.String(), nullable=False),
        sa.Column("purpose", sa.String(), nullable=False),
        sa.Column("candidate", sa.String(), nullable=True),
        sa.Column("totals", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_judge_uses_set_id"),
        sa.PrimaryKeyConstraint("set_id", "id", name="pk_judge_uses"),
    )
    op.create_table(
        "judge_versions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("version_id", sa.String(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("verdict_count", sa.Integer(), nullable=False),
        sa.Column("created", sa.DateTime(timezone=True), nullable=False),
        sa.Column("used", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_judge_versions_set_id"),
        sa.PrimaryKeyConstraint("id", name="pk_judge_versions"),
        sa.UniqueConstraint("set_id", "version_id", name="uq_judge_versions_set_id_version_id"),
    )
    op.create_table(
        "labels",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("criterion", sa.String(), nullable=False),
        sa.Column("rater", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("value", sa.String(), nullable=True),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("flagged", sa.Boolean(), nullable=False),
        sa.Column("retracted", sa.Boolean(), nullable=False),
        sa.Column("seconds", sa.Float(), nullable=True),
        sa.Column("order", sa.String(), nullable=True),
        sa.Column("rubric", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("uid", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_labels_set_id"),
        sa.PrimaryKeyConstraint("id", name="pk_labels"),
        sa.UniqueConstraint("uid", name="uq_labels_uid"),
    )
    op.create_index("ix_labels_set_id_id", "labels", ["set_id", "id"], unique=False)
    op.create_index("ix_labels_set_id_position", "labels", ["set_id", "position"], unique=False)
    op.create_table(
        "leases",
        sa.Column("handle", sa.String(), nullable=False),
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("rater", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("order", sa.String(), nullable=True),
        sa.Column("rubrics", sa.Text(), nullable=False),
        sa.Column("suggestion", sa.Text(), nullable=True),
        sa.Column("turn", sa.BigInteger(), nullable=False),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.Column("answered", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_leases_set_id"),
        sa.PrimaryKeyConstraint("handle", name="pk_leases"),
        sa.UniqueConstraint(
            "set_id", "position", "rater", "kind", name="uq_leases_set_id_position_rater_kind"
        ),
    )
    op.create_index("ix_leases_rater_expires", "leases", ["rater", "expires"], unique=False)
    op.create_table(
        "monitors",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("judge", sa.String(), nullable=False),
        sa.Column("options", sa.Text(), nullable=False),
        sa.Column("by", sa.String(), nullable=False),
        sa.Column("created", sa.DateTime(timezone=True), nullable=False),
        sa.Column("paused", sa.Boolean(), nullable=False),
        sa.Column("due", sa.DateTime(timezone=True), nullable=False),
        sa.Column("overdue", sa.DateTime(timezone=True), nullable=False),
        sa.Column("checked", sa.DateTime(timezone=True), nullable=True),
        sa.Column("outages", sa.Integer(), nullable=False),
        sa.Column("signatures", sa.Text(), nullable=False),
        sa.Column("reference_items", sa.Integer(), nullable=False),
        sa.Column("accepted_from", sa.Integer(), nullable=True),
        sa.Column("reference_labels", sa.Text(), nullable=False),
        sa.Column("objection", sa.Text(), nullable=True),
        sa.Column("objection_scope", sa.Text(), nullable=True),
        sa.Column("topped_up", sa.DateTime(timezone=True), nullable=False),
        sa.Column("reminded", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_monitors_set_id"),
        sa.PrimaryKeyConstraint("id", name="pk_monitors"),
        sa.UniqueConstraint("set_id", "judge", name="uq_monitors_set_id_judge"),
    )
    op.create_table(
        "probe_cases",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("criterion", sa.String(), nullable=False),
        sa.Column("by", sa.String(), nullable=False),
        sa.Column("cases", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_probe_cases_set_id"),
        sa.PrimaryKeyConstraint("set_id", "id", name="pk_probe_cases"),
    )
    op.create_table(
        "probes",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("judge", sa.String(), nullable=False),
        sa.Column("version_id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("result", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_probes_set_id"),
        sa.PrimaryKeyConstraint("set_id", "id", name="pk_probes"),
    )
    op.create_table(
        "queue",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("rank", sa.BigInteger(), nullable=False),
        sa.Column("holdout", sa.Boolean(), nullable=False),
        sa.Column("closed", sa.Boolean(), nullable=False),
        sa.Column("wanted", sa.Text(), nullable=False),
        sa.Column("needs", sa.Text(), nullable=False),
        sa.Column("seats", sa.Integer(), nullable=False),
        sa.Column("spent", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_queue_set_id"),
        sa.PrimaryKeyConstraint("set_id", "position", name="pk_queue"),
    )
    op.create_index(
        "ix_queue_rank",
        "queue",
        ["rank"],
        unique=False,
        sqlite_where=sa.text("seats > 0"),
        postgresql_where=sa.text("seats > 0"),
    )
    op.create_table(
        "queue_stamps",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("stamp", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_queue_stamps_set_id"),
        sa.PrimaryKeyConstraint("set_id", name="pk_queue_stamps"),
    )
    op.create_table(
        "retirements",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("round", sa.String(), nullable=False),
        sa.Column("by", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_retirements_set_id"),
        sa.PrimaryKeyConstraint("set_id", "id", name="pk_retirements"),
    )
    op.create_table(
        "rounds",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("info", sa.Text(), nullable=False),
        sa.Column("arrays", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_rounds_set_id"),
        sa.PrimaryKeyConstraint("set_id", "id", name="pk_rounds"),
    )
    op.create_table(
        "snapshots",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("rows", sa.Integer(), nullable=False),
        sa.Column("arrays", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_snapshots_set_id"),
        sa.PrimaryKeyConstraint("set_id", "key", name="pk_snapshots"),
    )
    op.create_table(
        "drift_baselines",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("monitor_id", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("baseline", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["monitor_id"], ["monitors.id"], name="fk_drift_baselines_monitor_id"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_drift_baselines"),
    )
    op.create_index(
        "ix_drift_baselines_monitor_id", "drift_baselines", ["monitor_id"], unique=False
    )
    op.create_table(
        "drift_checks",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("monitor_id", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("items", sa.Integer(), nullable=False),
        sa.Column("fresh_labels", sa.Integer(), nullable=False),
        sa.Column("tested_canary", sa.Boolean(), nullable=False),
        sa.Column("tested_traffic", sa.Boolean(), nullable=False),
        sa.Column("tested_labels", sa.Boolean(), nullable=False),
        sa.Column("result", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["monitor_id"], ["monitors.id"], name="fk_drift_checks_monitor_id"),
        sa.PrimaryKeyConstraint("id", name="pk_drift_checks"),
    )
    op.create_index(
        "ix_drift_checks_monitor_id_time", "drift_checks", ["monitor_id", "time"], unique=False
    )
    op.create_table(
        "drift_incidents",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("monitor_id", sa.String(), nullable=False),
        sa.Column("opened", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ended", sa.DateTime(timezone=True), nullable=True),
        sa.Column("stage", sa.String(), nullable=False),
        sa.Column("summary", sa.Text(), nullable=False),
        sa.Column("next_step", sa.Text(), nullable=False),
        sa.Column("findings", sa.Text(), nullable=False),
        sa.Column("plan", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=True),
        sa.Column("resume", sa.DateTime(timezone=True), nullable=True),
        sa.Column("stamp", sa.String(), nullable=True),
        sa.Column("acknowledged", sa.DateTime(timezone=True), nullable=True),
        sa.Column("acknowledged_by", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(
            ["monitor_id"], ["monitors.id"], name="fk_drift_incidents_monitor_id"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_drift_incidents"),
    )
    op.create_index(
        "ix_drift_incidents_monitor_id", "drift_incidents", ["monitor_id"], unique=False
    )
    op.create_index(
        "uq_drift_incidents_open",
        "drift_incidents",
        ["monitor_id"],
        unique=True,
        sqlite_where=sa.text("ended IS NULL"),
        postgresql_where=sa.text("ended IS NULL"),
    )
    op.create_table(
        "verdicts",
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("sequence", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("value", sa.SmallInteger(), nullable=False),
        sa.Column("order", sa.SmallInteger(), nullable=False),
        sa.Column("repeat", sa.SmallInteger(), nullable=False),
        sa.Column("score", sa.Float(), nullable=True),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("extra", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["version"], ["judge_versions.id"], name="fk_verdicts_version"),
        sa.PrimaryKeyConstraint("version", "sequence", name="pk_verdicts"),
        sqlite_with_rowid=False,
    )
    op.create_index(
        "ix_verdicts_version_position", "verdicts", ["version", "position"], unique=False
    )
    op.create_table(
        "alert_deliveries",
        sa.Column("alert_id", sa.String(), nullable=False),
        sa.Column("channel", sa.String(), nullable=False),
        sa.Column("monitor_id", sa.String(), nullable=False),
        sa.Column("incident_id", sa.String(), nullable=True),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("alert", sa.Text(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("next_attempt", sa.DateTime(timezone=True), nullable=True),
        sa.Column("delivered", sa.DateTime(timezone=True), nullable=True),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["incident_id"], ["drift_incidents.id"], name="fk_alert_deliveries_incident_id"
        ),
        sa.ForeignKeyConstraint(
            ["monitor_id"], ["monitors.id"], name="fk_alert_deliveries_monitor_id"
        ),
        sa.PrimaryKeyConstraint("alert_id", "channel", name="pk_alert_deliveries"),
    )
    op.create_index(
        "ix_alert_deliveries_monitor_id", "alert_deliveries", ["monitor_id"], unique=False
    )
    op.create_index(
        "ix_alert_deliveries_next_attempt", "alert_deliveries", ["next_attempt"], unique=False
    )
