"""The outlines of judge runs, gradings, probes and a set's judges."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from judgeops.calibration.wording import counted, percent, stratum_name
from judgeops.model.probes import PROBES, OrderCounts, Probe, ProbeExample
from judgeops.render import outline
from judgeops.render.figures import UNDEFINED, figure_cell, figure_text
from judgeops.render.outline import Cell, Outline, Paragraph, Points, Section, Slot, Table
from judgeops.render.units import rating_cell

if TYPE_CHECKING:
    from judgeops.judges.grading.grade import Grading
    from judgeops.judges.grading.referred_runs import Referrals
    from judgeops.judges.grading.run_files import CriterionGrades
    from judgeops.judges.overview import Judges, JudgeSummary
    from judgeops.judges.run_request import JudgeRun
    from judgeops.judges.uses import Totals
    from judgeops.probes.results import ProbeReport


def run_outline(run: "JudgeRun") -> Outline:
    if run.dry_run:
        return Outline(run.finding)
    lines = [_cost(run)] if run.calls else []
    lines += [f"Version {version} of {criterion}." for criterion, version in run.versions.items()]
    if run.served_models:
        lines.append(f"Served by {', '.join(run.served_models)}.")
    for criterion, rate in run.flip_rate.items():
        lines.append(f"Flip rate on {criterion}: {figure_text(rate)}.")
    for rate in run.contradictions.values():
        share = figure_text(rate)
        lines.append(f"The two orders disagree on {share} of pairs, which count as ties.")
    if run.split == "tune" and run.complete and not run.failure:
        lines.append("When this version is ready to be checked, run it with --split holdout.")
    return Outline(run.finding, summary=[Points(lines)], blocks=[outline.notes_section(*run.notes)])


def _grades(row: "CriterionGrades") -> str:
    if row.units is None:
        return f"score is {figure_text(row.score)}"
    return f"mean rating is {rating_cell(row.units.level(row.score), row.units.span)}"


def grading_outline(grading: "Grading") -> Outline:
    is_fit = grading.status == "fit"
    whose = "the uncorrected" if grading.referred else "the judge's own"
    lines = [reason for reason in grading.reasons if not is_fit and reason not in grading.finding]
    lines += [
        f"{row.criterion}: {whose} {_grades(row)}, at {percent(row.coverage)} coverage."
        for row in grading.criteria
    ]
    if is_fit or grading.criteria or grading.waiting:
        candidates = counted(grading.candidates_seen, "candidate")
        lines.append(f"The outputs' content hash is {grading.candidate}.")
        lines.append(f"This {grading.role} judge has seen {candidates}.")
    if grading.calls and not grading.dry_run:
        lines.append(_cost(grading))
    status = None if is_fit else grading.status
    notes = outline.notes_section(*grading.notes)
    return Outline(grading.finding, status, [Points(lines)], [notes])


def referrals_outline(referrals: "Referrals", *, detailed: bool = False) -> Outline:
    """`detailed` is for the page, which has controls in place of the ids."""
    records: list[outline.Record] = []
    for it in referrals.referrals:
        left = {"waiting": it.waiting, "unresolved": it.unresolved, "ungraded": it.ungraded}
        records.append(
            {
                "Graded": Cell(it.time, notes=[f"by {it.by}"]),
                "Judge": Cell(it.judge, notes=[f"outputs {it.candidate[:12]}"]),
                "State": Cell(
                    status=it.state, notes=[f"{n:,} {what}" for what, n in left.items() if n]
                ),
                "Run" if detailed else "Id": (
                    Cell(slot=Slot("referral", it)) if detailed else Cell(it.id, code=True)
                ),
                "Referred": Cell(percent(it.referred), notes=[f"{it.sent:,} of {it.outputs:,}"]),
                "Raters": it.raters,
            }
        )
    waiting = sum(it.state == "waiting" for it in referrals.referrals)
    table = Table.of(
        "Gradings that referred outputs to people",
        records,
        text_columns=range(4),
        optional=["Raters"],
    )
    finding = f"{counted(waiting, 'run waits', 'runs wait')} for raters."
    return Outline(finding, blocks=[table] if records else [])


def _cost(totals: "Totals") -> str:
    cost = counted(totals.calls, "call")
    if totals.stopped == "cap":
        cost += " (the cap)"
    if totals.input_tokens:
        cost += f", with {totals.input_tokens:,} input and {totals.output_tokens:,} output tokens"
    return f"{cost}."


def probes_outline(report: "ProbeReport") -> Outline:
    sections = []
    for name, probe in zip(_probe_names(report.probes), report.probes, strict=True):
        if probe.figure.value is not None:
            title = f"{name}: {_probe_figure(probe)}"
            sections.append(Section(title, [Paragraph(probe.finding), *_probe_details(probe)]))
    remarks = unmeasured_notes(report.probes)
    if report.calls and not report.dry_run:
        remarks.append(_cost(report))
    notes = outline.notes_section(*remarks, *report.notes)
    return Outline(report.finding, blocks=[*sections, notes])


def unmeasured_notes(probes: Sequence[Probe]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, probe in zip(_probe_names(probes), probes, strict=True):
        if probe.figure.value is None:
            by_reason.setdefault(probe.figure.reason or "", []).append(name)
    return [f"Not measured, {', '.join(names)}: {why}." for why, names in by_reason.items()]


def probe_cards(judge: "JudgeSummary") -> list[Section]:
    """The latest result of each probe, for the judge's page."""
    from judgeops.probes.results import is_weak

    current_versions = [version.id for version in judge.versions if version.current]
    cards = []
    for name, probe in zip(_probe_names(judge.probes), judge.probes, strict=True):
        status = "weak" if is_weak(probe) else ""
        if judge.versions and probe.version not in current_versions:
            status = "another version"
        blocks: list[outline.Block] = [Paragraph(probe.finding)]
        if any(details := _probe_details(probe)):
            measured = f" Measured {outline.as_text(probe.time)}." if probe.time else ""
            meaning = Paragraph(f"{PROBES[probe.name]}.{measured}", "muted")
            summary = "Details"
            if probe.examples:
                summary += f" and {counted(len(probe.examples), 'example')}"
            blocks.append(Section(summary, [meaning, *details], "closed"))
        title = name.replace(probe.name, probe.name.replace("_", " ").capitalize(), 1)
        cards.append(Section(title, blocks, "card", _probe_figure(probe), status))
    return cards


def _probe_names(probes: Sequence[Probe]) -> list[str]:
    if len({probe.criterion for probe in probes}) > 1:
        return [f"{probe.name} ({probe.criterion})" for probe in probes]
    return [probe.name for probe in probes]


def _probe_figure(probe: Probe) -> str:
    text = figure_text(probe.figure)
    if probe.figure.count is not None:
        text += f", {probe.figure.count:,} of {probe.figure.of:,}"
    if probe.limit is not None:
        text += f", limit {percent(probe.limit)}"
    return text


def _probe_details(probe: Probe) -> list[outline.Block]:
    facts: list[tuple[str, outline.Value]] = [
        (name.replace("_", " ").capitalize(), figure_cell(figure))
        for name, figure in probe.figures.items()
    ]
    if probe.unresolved:
        facts.append(("Unresolved", probe.unresolved))
    examples = outline.Examples(map(_probe_example, probe.examples))
    return [outline.Facts(facts), _order_counts(probe.criterion, probe.counts or ()), examples]


def _order_counts(criterion: str, counts: Sequence[OrderCounts]) -> Table:
    records: list[outline.Record] = [
        {
            "Stratum": stratum_name(row.stratum),
            "Pairs": row.n,
            "Right as ab": row.correct_ab,
            "Right as ba": row.correct_ba,
            "Right in both": row.correct_both,
            "Same": row.same_in_both_orders,
        }
        for row in counts
    ]
    return Table.of(f"Pairs in both orders, {criterion}", records)


def _probe_example(example: ProbeExample) -> outline.Example:
    answers = {name: verdict or "unresolved" for name, verdict in example.verdicts.items()}
    if example.label:
        answers["people"] = example.label
    texts = {
        "Input": example.input,
        "Output": example.output,
        "Output B": example.output_b,
        "Check": example.check,
        "Judge's reason": example.reason,
    }
    return outline.Example(example.item_id, answers, texts)


def judges_outline(judges: "Judges") -> Outline:
    if not judges.judges:
        return Outline(f"{judges.set} has no judges. Add one with `judgeops judge add`.")
    return Outline(blocks=[_judge(judge) for judge in judges.judges])


def _judge(judge: "JudgeSummary") -> Section:
    probes: list[list[outline.Value]] = [
        [probe.name, probe.criterion, probe.version or "", figure_cell(probe.figure)]
        for probe in judge.probes
    ]
    blocks: list[outline.Block] = [
        Paragraph(f"It has seen {counted(judge.candidates_seen, 'candidate')}."),
        versions_table(judge),
        Table("Probes", ["Probe", "Criterion", "Version", "Result"], probes, range(3)),
        uses_table(judge),
        outline.notes(*judge.notes),
    ]
    model = judge.configuration.model if judge.configuration else None
    return Section(judge.name, blocks, subtitle=model or "", status=f"{judge.role} judge")


def versions_table(judge: "JudgeSummary") -> Table:
    units = "checks" if judge.of_checks else "items"
    records: list[outline.Record] = [
        {
            "Version": Cell(row.id, code=True, status="current" if row.current else ""),
            "Criterion": row.criterion,
            "Served model": Cell(
                row.served_model or UNDEFINED, notes=[*filter(None, [row.tag, row.reading])]
            ),
            "Last used": row.used or UNDEFINED,
            f"Tune {units}": row.tune,
            f"Holdout {units}": row.holdout,
            "Unresolved": row.unresolved,
            "Actions": Cell(slot=outline.Slot("version", row)),
        }
        for row in judge.versions
    ]
    return Table.of(
        "Versions", records, text_columns=range(4), optional=["Last used", "Unresolved"]
    )


def uses_table(judge: "JudgeSummary") -> Table:
    rows, unfinished = [], Cell(notes=["unfinished"], hint="Running, or interrupted")
    for use in judge.uses:
        counts: list[outline.Value] = [unfinished, "", ""]
        if use.finished:
            counts = [use.calls, use.input_tokens + use.output_tokens, sum(use.problems.values())]
        candidate = [f"candidate {use.candidate[:12]}"] if use.candidate else []
        purpose = Cell(use.purpose, status="failed" if use.failure else "", notes=candidate)
        rows.append([use.time, use.by, purpose, *counts])
    headers = ["When", "By", "For", "Calls", "Tokens", "Unresolved"]
    return Table("Log of uses", headers, rows, range(3), optional=["Unresolved", "Tokens"])
