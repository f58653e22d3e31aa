"""Judge runs, probes and gradings in the terminal."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import progress
from rich.console import Console

from judgeops.calibration.wording import counted, percent, stratum_name
from judgeops.model.probes import Probe, ProbeExample
from judgeops.render.terminal import (
    bullets,
    console,
    figure_text,
    headline,
    show_notes,
    table,
    text,
)

if TYPE_CHECKING:
    from judgeops.judges.calls import Progress
    from judgeops.judges.grading.grade import Grading
    from judgeops.judges.overview import Judges, JudgeSummary
    from judgeops.judges.run import JudgeRun
    from judgeops.judges.uses import Totals
    from judgeops.probes.results import ProbeReport

_EXCERPT = 160


@contextmanager
def progress_bar(label: str) -> Iterator["Progress"]:
    """A bar on standard error, shown only on a terminal."""
    out = Console(stderr=True)
    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
    with progress.Progress(
        label, *columns, console=out, transient=True, disable=not out.is_terminal
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def show_run(run: "JudgeRun") -> None:
    out = console()
    headline(out, run.finding)
    if run.dry_run:
        return
    lines = [_spent(run)] if run.calls else []
    lines += [f"Version {version} of {criterion}." for criterion, version in run.versions.items()]
    lines += [f"Served by {', '.join(run.served_models)}."] if run.served_models else []
    lines += [f"Flip rate on {c}: {figure_text(each)}." for c, each in run.flip_rate.items()]
    lines += [
        f"The two orders disagree on {figure_text(each)} of pairs, which count as ties."
        for each in run.contradictions.values()
    ]
    if run.split == "tune" and run.complete and not run.failure:
        lines.append("When this version is ready to be checked, run it with --split holdout.")
    bullets(out, lines)
    show_notes(out, run.notes)


def show_probes(report: "ProbeReport") -> None:
    out = console()
    headline(out, report.finding)
    measured = [probe for probe in report.probes if probe.figure.value is not None]
    several = len({probe.criterion for probe in report.probes}) > 1
    for probe in measured:
        _show_probe(out, probe, several)
    skipped: dict[str, list[str]] = {}
    for probe in report.probes:
        if probe.figure.value is None:
            skipped.setdefault(probe.figure.reason or "", []).append(_title(probe, several))
    notes = [f"Not measured, {', '.join(names)}: {reason}." for reason, names in skipped.items()]
    spent = [_spent(report)] if report.calls and not report.dry_run else []
    show_notes(out, [*notes, *spent, *report.notes])


def show_graded(graded: "Grading", written: str | None) -> None:
    out = console()
    headline(out, graded.finding, None if graded.status == "fit" else graded.status)
    reasons = graded.reasons if graded.status != "fit" else []
    lines = [each for each in reasons if each not in graded.finding]
    for each in graded.criteria:
        lines.append(
            f"{each.criterion}: the judge's own score is {figure_text(each.score)}, "
            f"at {percent(each.coverage)} coverage."
        )
    if graded.status == "fit" or graded.criteria:
        seen = counted(graded.candidates_seen, "candidate")
        lines.append(f"The outputs' content hash is {graded.candidate}.")
        lines.append(f"This {graded.role} judge has seen {seen}.")
    lines += [_spent(graded)] if graded.calls and not graded.dry_run else []
    if written:
        lines.append(f"Wrote {written}. `judgeops score` with --set corrects it for judge errors.")
    bullets(out, lines)
    show_notes(out, graded.notes)


def show_judges(found: "Judges") -> None:
    out = console()
    if not found.judges:
        headline(out, f"{found.set} has no judges. Add one with `judgeops judge add`.")
    for judge in found.judges:
        model = judge.configuration and judge.configuration.model
        seen = counted(judge.candidates_seen, "candidate")
        described = f"{judge.role} judge, {model}" if model else f"{judge.role} judge"
        headline(out, f"{judge.name}: {described}, has seen {seen}.")
        for each in _judge_tables(judge):
            out.print(each)
        show_notes(out, judge.notes)
        out.print()


def _judge_tables(judge: "JudgeSummary") -> Iterator[object]:
    def filled(
        title: str, headers: str, left: int, rows: Sequence[Sequence[object]]
    ) -> list[object]:
        made = table(title, *headers.split(","), left=left)
        for row in rows:
            made.add_row(*(text(f"{cell:,}" if isinstance(cell, int) else cell) for cell in row))
        return ["", made] if rows else []

    versions = [
        (
            v.id + " *" * v.current,
            v.criterion,
            " ".join(filter(None, (v.served_model, v.tag, v.reading))),
            v.tune,
            v.holdout,
        )
        for v in judge.versions
    ]
    yield from filled("Versions (* current)", "id,criterion,served model,tune,holdout", 3, versions)
    probes = [(p.name, p.criterion, p.version or "", figure_text(p.figure)) for p in judge.probes]
    yield from filled("Probes", "probe,criterion,version,result", 3, probes)
    uses = [
        (
            f"{u.time:%Y-%m-%d %H:%M}",
            u.by,
            f"{u.purpose} (failed)" if u.failure else u.purpose,
            (u.candidate or "")[:12],
            u.calls if u.finished else "unfinished",
        )
        for u in judge.uses
    ]
    yield from filled("Uses", "time (UTC),by,for,candidate,calls", 4, uses)


def _spent(totals: "Totals") -> str:
    tokens = f", with {totals.input_tokens:,} input and {totals.output_tokens:,} output tokens"
    calls = counted(totals.calls, "call")
    if totals.stopped == "cap":
        calls += " (the cap)"
    return f"{calls}{tokens if totals.input_tokens else ''}."


def _title(probe: Probe, several: bool) -> str:
    return f"{probe.name} ({probe.criterion})" if several else probe.name


def _show_probe(out: Console, probe: Probe, several: bool) -> None:
    out.print()
    limit = "" if probe.limit is None else f", limit {percent(probe.limit)}"
    figure = probe.figure
    count = "" if figure.count is None else f", {figure.count:,} of {figure.of:,}"
    headline(out, f"{_title(probe, several)}: {figure_text(figure)}{count}{limit}")
    lines = [probe.finding]
    lines += [
        f"{name.replace('_', ' ')}: {figure_text(each)}" for name, each in probe.figures.items()
    ]
    lines += [f"Unresolved: {probe.unresolved:,}."] if probe.unresolved else []
    bullets(out, lines)
    bullets(out, map(_example_text, probe.examples), "dim")
    if probe.counts:
        counts = table(
            "", "stratum", "pairs", "right as ab", "right as ba", "right in both", "same"
        )
        for row in probe.counts:
            numbers = (
                row.n,
                row.correct_ab,
                row.correct_ba,
                row.correct_both,
                row.same_in_both_orders,
            )
            counts.add_row(text(stratum_name(row.stratum)), *(f"{each:,}" for each in numbers))
        out.print(counts)


def _example_text(example: ProbeExample) -> str:
    verdicts = [f"{name} {value or 'unresolved'}" for name, value in example.verdicts.items()]
    verdicts += [f"people {example.label}"] if example.label else []
    output = " ".join(example.output.split())
    excerpt = output if len(output) <= _EXCERPT else output[:_EXCERPT] + "…"
    return f"Example {example.item_id} ({'; '.join(verdicts)}): {excerpt or '(no text)'}"
