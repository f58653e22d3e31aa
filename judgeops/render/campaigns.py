"""The outlines of a round's forecast and of campaigns' progress."""

from judgeops.calibration.wording import counted, percent, stratum_name
from judgeops.campaigns import wording
from judgeops.campaigns.drawing import DrawnRound
from judgeops.campaigns.progress import CampaignProgress, Counts, RoundProgress, SetProgress
from judgeops.render import outline
from judgeops.render.outline import Cell, Outline, Paragraph, Points, Section, Slot, Table

_COUNT_HEADERS = ("Progress", "Drawn", "Labelled", "Finished", "To adjudicate")


def round_outline(drawn: DrawnRound) -> Outline:
    columns = wording.forecast_columns(drawn)
    rows: list[list[outline.Value]] = []
    for row in drawn.forecast:
        margins = (wording.margin(name, row.widths.get(name)) for name in columns)
        rows.append([stratum_name(row.stratum), row.labelled, row.drawn, *margins])
    title = "Expected 95% intervals once it is labelled"
    if drawn.checks:
        title += ", with counts of checks"
    headers = ["Stratum", "Labelled", "Drawn" if drawn.round else "To draw", *columns.values()]
    forecast = Section(title, [Table("Expected intervals", headers, rows)])
    summary = [Points(drawn.notes, tone="info")]
    return Outline(wording.round_sentence(drawn), summary=summary, blocks=[forecast])


def progress_outline(progress: SetProgress, *, detailed: bool = False) -> Outline:
    """`detailed` gives the totals as large figures, and says how each round was drawn."""
    if not progress.campaigns:
        return Outline("No round has been drawn. Draw one with `judgeops sample`.")
    return Outline(blocks=[_campaign(campaign, detailed) for campaign in progress.campaigns])


def _status(campaign: CampaignProgress) -> str:
    if campaign.closed:
        return "closed"
    return "open" if campaign.ratings_left else "finished"


def _campaign(campaign: CampaignProgress, detailed: bool) -> Section:
    blocks: list[outline.Block] = [_totals(campaign) if detailed else _summary(campaign)]
    stops = [wording.stop_sentence(row) for row in campaign.rounds if row.unserved]
    blocks.append(Points(stops, tone="good"))
    blocks.append(Slot("advice", campaign))
    if savings := campaign.savings:
        sentence = wording.savings_sentence(savings)
        blocks.append(Points([sentence], tone="good" if savings.times_fewer > 1 else ""))
    strata = [[stratum_name(row.stratum), *_counts(row)] for row in campaign.strata]
    blocks.append(Table("Progress by stratum", ["Stratum", *_COUNT_HEADERS], strata))
    if detailed:
        headers = ["Round", "Drawn for", "Raters", *_COUNT_HEADERS]
        rounds = [[*_design(row), *_counts(row)] for row in campaign.rounds]
        blocks.append(Table("Progress by round", headers, rounds, text_columns=(0, 1)))
    else:
        rounds = [[row.number, *_counts(row)] for row in campaign.rounds]
        blocks.append(Table("Progress by round", ["Round", *_COUNT_HEADERS], rounds))
    slot = Slot("close", campaign)
    return Section(campaign.name, blocks, "card", status=_status(campaign), slot=slot)


def _summary(campaign: CampaignProgress) -> outline.Block:
    summary = f"{campaign.labelled:,} of {counted(campaign.items, 'item')} labelled"
    if campaign.checks:
        summary += f" ({counted(campaign.checks, 'check')} drawn)"
    if _status(campaign) == "open":
        summary += f", with about {wording.work(campaign.rater_seconds)} of work left"
    return Paragraph(f"{summary}.", "lede")


def _totals(campaign: CampaignProgress) -> outline.Block:
    ratings = "ratings not given" if campaign.closed else "ratings to go"
    if _status(campaign) == "open":
        ratings += f", about {wording.work(campaign.rater_seconds)}"
    pairs: list[tuple[str, outline.Value]] = [
        ("items labelled", f"{campaign.labelled:,} of {campaign.items:,}"),
        (ratings, campaign.ratings_left),
        ("unsettled", Cell(f"{campaign.unsettled:,}", slot=Slot("adjudicate", campaign))),
    ]
    return outline.Facts(pairs, large=True)


def _counts(counts: Counts) -> list[outline.Value]:
    bar = Cell(progress=counts.labelled / (counts.items or 1))
    return [bar, counts.items, counts.labelled, counts.finished, counts.to_adjudicate]


def _design(drawn: RoundProgress) -> list[outline.Value]:
    purpose = f"{wording.AIMS.get(drawn.aim, drawn.aim)}, from {wording.SPLITS[drawn.split]}"
    if drawn.retired:
        purpose += ", retired"
    if drawn.raters > 1:
        raters = f"{drawn.raters} each"
    elif drawn.overlap:
        raters = f"2 on {percent(drawn.overlap)}"
    else:
        raters = "1"
    judge = Cell(drawn.judge or "No judge", notes=[purpose])
    return [Cell(str(drawn.number), notes=[drawn.time]), judge, raters]
