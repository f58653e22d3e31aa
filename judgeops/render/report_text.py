"""A report, and a comparison of two judges, in the terminal."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.text import Text

from judgeops.calibration.results import (
    JudgeComparison,
    JudgeFigures,
    MixFigures,
    Ranking,
    RaterAgreement,
    Report,
)
from judgeops.calibration.wording import (
    FIGURE_NAMES,
    amount,
    counted,
    is_share,
    joined,
    percent,
    rater_name,
)
from judgeops.render import layout
from judgeops.render.terminal import (
    STYLES,
    bullets,
    console,
    figure_text,
    headline,
    interval_text,
    show_notes,
    table,
    text,
    value_text,
)
from judgeops.results import Figure

Row = TypeVar("Row")

_MOST_PAIRS = 10
_MOST_ITEMS = 10
_MOST_STRATA = 40
_COLUMN = 11


def show_report(report: Report) -> None:
    out = console()
    headline(out, report.finding)
    bullets(out, report.findings[1:])
    out.print()
    out.print(text(f"{layout.scope(report)}. Under each figure: its 95% interval.", "dim"))
    for criterion, info in report.criteria.items():
        out.print()
        out.print(Text.assemble(text(criterion, "bold underline"), " ", text(info.question, "dim")))
        judges = layout.by_judge(row for row in report.results if row.criterion == criterion)
        if len(judges) > 1:
            _show_side_by_side(out, judges)
        for rows in judges:
            _show_judge(out, rows)
        _show_mixes(out, [each for each in report.mixes if each.criterion == criterion])
        for ranking in report.rankings:
            if ranking.criterion == criterion and len(ranking.systems) > 1:
                _show_ranking(out, ranking)
        _show_raters(out, [each for each in report.raters if each.criterion == criterion])
    listed = f"--html FILE or --json lists {counted(len(report.disagreements), 'disagreement')}."
    show_notes(out, [*report.notes, *[listed] * bool(report.disagreements)])


def show_comparison(comparison: JudgeComparison) -> None:
    out = console()
    headline(out, comparison.finding)
    for criterion in dict.fromkeys(row.criterion for row in comparison.results):
        rows = [row for row in comparison.results if row.criterion == criterion]
        fields = layout.stratum_fields(row.stratum for row in rows)
        widest = max(len(layout.stratum_label(row.stratum, fields)) for row in rows)
        names = _fitting(out, layout.compared_names(rows), max(widest, 13) + 15, column=16)
        title = f"{criterion}: {comparison.candidate} minus {comparison.baseline}"
        made = table(
            f"{title}, on {layout.split_name(comparison.split)}",
            joined(fields) if len(fields) == 1 else "",
            "fixed",
            "broken",
            *(FIGURE_NAMES[name] for name in names),
        )
        for row in rows:
            made.add_row(
                text(layout.stratum_label(row.stratum, fields)),
                f"{row.fixed:,}",
                f"{row.broken:,}",
                *(_cell(getattr(row, name).difference, name, signed=True) for name in names),
            )
        out.print()
        out.print(made)
    orders = (
        f"With each order of a pair counted alone, {each.changed:,} of {each.verdicts:,} verdicts "
        f"change: {each.fixed:,} fixed and {each.broken:,} broken."
        for each in comparison.orders
    )
    if comparison.items:
        made = table("", "item", "change", "label", "baseline", "candidate", left=5)
        for item in comparison.items[:_MOST_ITEMS]:
            cells = (item.item_id, item.change, item.label, item.baseline, item.candidate)
            made.add_row(*(text(cell or "unresolved") for cell in cells))
        out.print()
        out.print(made)
    more = [f"--json lists {len(comparison.items):,} items."] * bool(comparison.items[_MOST_ITEMS:])
    show_notes(out, [*orders, *comparison.notes, *more])


def _show_side_by_side(out: Console, judges: Sequence[Sequence[JudgeFigures]]) -> None:
    names = [name for name in layout.figure_names(judges[0][0]) if name in judges[0][0].limits]
    headers = (FIGURE_NAMES[name].replace(" ", "\n") for name in names)
    made = table(
        "The judges side by side", "judge", "role", *headers, "clearly beyond\na limit in", left=2
    )
    for rows in judges:
        values = (value_text(getattr(rows[0], name).value, is_share(name)) for name in names)
        weak = text(layout.weak_strata(rows), STYLES["broken"]) or "none"
        made.add_row(text(rows[0].judge), rows[0].role, *values, weak)
    out.print()
    out.print(made)


def _show_judge(out: Console, rows: Sequence[JudgeFigures]) -> None:
    overall, fields = rows[0], layout.stratum_fields(row.stratum for row in rows)
    names = layout.figure_names(overall)
    rows, left_out = _foremost(
        rows, lambda row: (any(layout.tone(row, name) == "broken" for name in names), row.labelled)
    )
    widest = max(len(layout.stratum_label(row.stratum, fields)) for row in rows)
    names = _fitting(out, names, max(widest, len(fields[0]) if fields else 0) + _COLUMN)
    made = table(
        f"{overall.judge} ({overall.role} judge), on {layout.split_name(overall.split)}",
        fields[0] if len(fields) == 1 else "",
        "labelled,\ncoverage",
        *(FIGURE_NAMES[name].replace(" ", "\n") for name in names),
    )
    for row in rows:
        thin = row.coverage is not None and row.low_coverage
        coverage = text(value_text(row.coverage), STYLES["open"] if thin else "dim")
        made.add_row(
            text(layout.stratum_label(row.stratum, fields), "" if row.stratum else "bold"),
            Text("\n").join([text(f"{row.labelled:,}"), coverage]),
            *(_cell(getattr(row, name), name, layout.tone(row, name)) for name in names),
        )
    limits = (
        amount(name, overall.limits[name]) if name in overall.limits else "" for name in names
    )
    made.add_row("limit", amount("coverage", overall.limits["coverage"]), *limits, style="dim")
    out.print()
    out.print(made)
    bullets(out, [*layout.remarks(rows), *left_out], "dim")


def _foremost(
    rows: Sequence[Row], importance: Callable[[Row], tuple[int, ...]]
) -> tuple[list[Row], list[str]]:
    """The row of all items and the strata that matter most, in order, and a note on any others."""
    strata = sorted(range(1, len(rows)), key=lambda index: importance(rows[index]), reverse=True)
    shown = [rows[index] for index in (0, *sorted(strata[:_MOST_STRATA]))]
    if len(shown) == len(rows):
        return shown, []
    return shown, [f"--html FILE or --json lists all {len(strata):,} strata."]


def _fitting(out: Console, names: list[str], taken: int, column: int = _COLUMN) -> list[str]:
    """The figures that fit beside `taken` characters, so that names need not be broken."""
    for spare in ("agreement", "weighted_kappa", "pass_rate"):
        if taken + column * len(names) > out.width and len(names) > 2:
            names = [name for name in names if name != spare]
    return names


def _cell(figure: Figure, name: str, tone: str = "", *, signed: bool = False) -> Text:
    """The value, marked with ! if it is clearly beyond its limit, then its interval and counts."""
    value = value_text(figure.value, is_share(name))
    value = f"+{value}" if signed and (figure.value or 0) > 0 else value
    marked = (
        text(f"! {value}", "bold red") if tone == "broken" else text(value, STYLES.get(tone, ""))
    )
    lines = [marked, text(interval_text(figure, is_share(name)), "dim")]
    if name.startswith("false_") and figure.of:
        lines.append(text(f"{figure.count}/{figure.of}", "dim"))
    return Text("\n").join(line for line in lines if line)


def _show_mixes(out: Console, mixes: Sequence[MixFigures]) -> None:
    if not mixes:
        return
    rates = any(each.pass_rate.value is not None for each in mixes)
    names = [*["false_pass", "false_failure"] * rates, "kappa", "agreement", *["pass_rate"] * rates]
    names = _fitting(out, names, max(len(each.judge) for each in mixes) + _COLUMN)
    shares = joined(f"{percent(share)} {value}" for value, share in mixes[0].mix.items())
    headers = (FIGURE_NAMES[name].replace(" ", "\n") for name in names)
    made = table(f"At a mix of {shares}", "judge", "effective\nlabels", *headers)
    for each in mixes:
        size = "–" if each.effective_sample_size is None else f"{each.effective_sample_size:,.0f}"
        figures = (getattr(each, name).model_copy(update={"of": None}) for name in names)
        made.add_row(text(each.judge), size, *map(_cell, figures, names))
    out.print()
    out.print(made)
    bullets(out, dict.fromkeys(filter(None, (each.agreement.reason for each in mixes))), "dim")


def _show_ranking(out: Console, ranking: Ranking) -> None:
    measure = "score" if ranking.measure == "none" else ranking.measure
    headers = (f"{measure}\nby people", f"{measure}\nby judge", "judge's error", "agreement")
    made = table(f"Systems, as {ranking.judge} sees them", "system", *headers)
    for each in ranking.systems:
        made.add_row(
            text(each.system),
            value_text(each.people.value),
            value_text(each.judge.value),
            figure_text(each.error),
            value_text(each.agreement.value),
        )
    out.print()
    out.print(made)
    bullets(out, [ranking.finding], "dim")


def _show_raters(out: Console, rows: Sequence[RaterAgreement]) -> None:
    overall = rows[0] if rows else None
    if overall is None or not overall.items:
        out.print()
        out.print(text(f"Raters: {overall.alpha.reason if overall else 'too few labels.'}", "dim"))
        return
    fields = layout.stratum_fields(row.stratum for row in rows)
    rows, left_out = _foremost(rows, lambda row: (row.items,))
    made = table("Rater agreement", "", "items", "alpha or kappa")
    for row in rows:
        label = f"alpha, {layout.stratum_label(row.stratum, fields)}"
        made.add_row(text(label), f"{row.items:,}", figure_text(row.alpha, share=False))
    pairs = sorted(overall.pairs, key=lambda pair: -pair.items)[:_MOST_PAIRS]
    for pair in pairs:
        label = " and ".join(map(rater_name, pair.raters)) + " *" * bool(pair.note)
        made.add_row(text(label), f"{pair.items:,}", figure_text(pair.kappa, share=False))
    out.print()
    out.print(made)
    bullets(out, dict.fromkeys(f"* {pair.note}" for pair in pairs if pair.note), "dim")
    bullets(out, [*overall.notes, *left_out], "dim")
    if overall.judges:
        title = "Kappa with one rater, on the same items"
        made = table(title, "judge", "items", "the judge", "a second rater")
        for each in overall.judges:
            kappas = (figure_text(k, share=False) for k in (each.judge_kappa, each.rater_kappa))
            made.add_row(text(each.judge), f"{each.items:,}", *kappas)
        out.print()
        out.print(made)
