"""Rounds, campaigns and raters in the terminal."""

from rich.console import Console

from judgeops.calibration.wording import counted, rater_name, stratum_name
from judgeops.campaigns import wording
from judgeops.campaigns.drawing import DrawnRound
from judgeops.campaigns.progress import Counts, SetProgress
from judgeops.labelling.quality import LabelQuality
from judgeops.render.terminal import UNDEFINED, figure_text, headline, show_notes, table, text


def show_round(out: Console, drawn: DrawnRound) -> None:
    headline(out, wording.round_sentence(drawn))
    columns = wording.forecast_columns(drawn)
    title = "Expected 95% intervals once it is labelled"
    rows = table(title, "Stratum", "Labelled", "Drawn", *columns.values())
    for row in drawn.forecast:
        margins = (wording.margin(name, row.widths.get(name)) for name in columns)
        rows.add_row(
            text(stratum_name(row.stratum)), f"{row.labelled:,}", f"{row.drawn:,}", *margins
        )
    out.print("", rows)
    show_notes(out, drawn.notes)


def show_progress(out: Console, progress: SetProgress) -> None:
    if not progress.campaigns:
        headline(out, "No round has been drawn. Draw one with `judgeops sample`.")
    for campaign in progress.campaigns:
        left = f", with about {wording.work(campaign.rater_seconds)} of work left"
        state = " (closed)" if campaign.closed else left if campaign.ratings_left else ""
        drawn = counted(campaign.items, "item")
        headline(out, f"{campaign.name}: {campaign.labelled:,} of {drawn} labelled{state}.")
        rows = table("", "", "Drawn", "Labelled", "Finished", "To adjudicate")
        parts: list[tuple[str, Counts]] = [(f"round {it.number}", it) for it in campaign.rounds]
        parts += [(stratum_name(it.stratum), it) for it in campaign.strata]
        for name, each in parts:
            counts = (each.items, each.labelled, each.finished, each.to_adjudicate)
            rows.add_row(text(name), *(f"{count:,}" for count in counts))
        out.print(rows)
        show_notes(out, [wording.savings_sentence(campaign.savings)] if campaign.savings else [])
        out.print()


def show_quality(out: Console, quality: LabelQuality) -> None:
    rows = table(
        "Agreement between raters", "Criterion", "Stratum", "Shared items", "Alpha", left=2
    )
    for each in quality.agreement:
        names = (text(each.criterion), text(stratum_name(each.stratum)))
        rows.add_row(*names, f"{each.items:,}", figure_text(each.alpha, share=False))
    raters = table("Raters", "Rater", "Items", "Seconds", "With others", "Known answers")
    for rater in quality.raters:
        raters.add_row(
            text(rater_name(rater.rater)),
            f"{rater.items:,}",
            UNDEFINED if rater.median_seconds is None else f"{rater.median_seconds:.1f}",
            figure_text(rater.agreement),
            figure_text(rater.known),
        )
    out.print(rows, "", raters)
    notes = [note for row in quality.agreement if not row.stratum for note in row.notes]
    reasons = [row.alpha.reason for row in quality.agreement if row.alpha.reason]
    show_notes(out, dict.fromkeys(notes + reasons))
