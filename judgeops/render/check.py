"""The outlines of the gate's answer and of the ledger of tries."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from rich.console import Console
from rich.text import Text

from judgeops.calibration.wording import FIGURE_NAMES, amount, counted, joined, percent
from judgeops.errors import shortened
from judgeops.escaping import plain
from judgeops.gate import messages
from judgeops.gate.results import Certificate, Check, LimitCheck
from judgeops.holdout.ledger_types import HoldoutRound, Ledger, LedgerEntry
from judgeops.holdout.visibility import WITHHELD
from judgeops.model.definition import DEFAULT_LIMITS
from judgeops.render import outline
from judgeops.render.figures import LIMIT_TONES, UNDEFINED, StratumColumn, figure_headers
from judgeops.render.outline import Cell, Outline, Paragraph, Points, Section, Slot, Table
from judgeops.render.report import stratum_limits

_MOST_REASONS = 8
_MOST_LINES, _COLUMNS = 15, 80
"""The text of an undecided check fits in these."""
_MARKS = {"met": "ok", "broken": "!", "open": "?", "waived": "waived"}


def check_outline(check: Check, *, detailed: bool = False, in_full: bool = False) -> Outline:
    """An undecided check is cut to its summary, unless it is asked for `in_full`, which gives every
    reason. `detailed`, for pages, also spells out each limit's outcome."""
    step = Paragraph(f"Next: {check.next_step}", "lede")
    certifiable = [Paragraph(sentence) for sentence in _certifiable(check)]
    if check.status == "undecided" and not (detailed or in_full):
        return _brief(check, certifiable, step)
    summary = [*certifiable, _reasons(check, detailed, in_full)]
    if check.certificate:
        summary.append(Paragraph(certificate_sentence(check.certificate)))
    if detailed:
        summary = [step, Slot("next step", check), *summary, Slot("scope", check)]
    else:
        summary.append(step)
    sections = []
    figure_limits = (limit for limit in check.limits if limit.limit in DEFAULT_LIMITS)
    for criterion, limits in groupby(figure_limits, lambda limit: limit.criterion):
        rows = [row for row in check.results if row.criterion == criterion]
        table, exceptions = _limits(list(limits), detailed), outline.notes(*stratum_limits(rows))
        subtitle = "each figure, with the bound that the gate compared with its limit"
        sections.append(Section(criterion, [table, exceptions], "card", subtitle))
    certified = (
        [row.referral_note for row in check.certificate.results] if check.certificate else []
    )
    remarks = (note for note in check.notes if note not in (*check.reasons, *certified))
    return Outline(
        check.finding, check.status, summary, [*sections, outline.notes_section(*remarks)]
    )


def certificate_sentence(certificate: Certificate) -> str:
    labels = counted(sum(certificate.labels.values()), "label")
    scope = ""
    if certificate.scope == "overall":
        scope = (
            f" overall, with {counted(len(certificate.unproven), 'stratum', 'strata')} unproven,"
        )
    certified = f"Certified{scope} on {labels}, until {certificate.expires:%Y-%m-%d}."
    return " ".join(filter(None, [certified, *(row.referral_note for row in certificate.results)]))


def _brief(check: Check, certifiable: Sequence[Paragraph], step: Paragraph) -> Outline:
    """The lines that the finding and the next step leave go to the first sentence of each warning,
    and then to the first and the last reason. Very long names can cost the finding its end."""
    notes = messages.warnings([note for note in check.notes if note != WITHHELD])
    warnings = list(
        dict.fromkeys(f"{note.partition('. ')[0].removesuffix('.')}." for note in notes)
    )
    reasons = [reason for reason in check.reasons if reason not in check.notes]
    reasons = [reason for reason in reasons if reason not in check.finding]
    room = _MOST_LINES - 1 - sum(_lines(paragraph.text) for paragraph in [*certifiable, step])
    finding = check.finding
    while _lines(f"UNDECIDED  {finding}") > max(room - min(len(warnings), 2), 2):
        finding = shortened(finding, len(finding) - 10)
    room -= _lines(f"UNDECIDED  {finding}")
    shown = []
    for sentence in [*warnings, *reasons[:1], *reasons[1:][-1:]]:
        if (lines := _lines(sentence, indent=2)) <= room:
            shown.append(sentence)
            room -= lines
    last = "--detail gives every limit, reason and note."
    if left_out := [warning for warning in warnings if warning not in shown]:
        last = f"--detail gives {counted(len(left_out), 'more warning')}, and every limit."
    summary: outline.Blocks = [*certifiable, Points(shown), step, Paragraph(last, "muted")]
    return Outline(finding, check.status, summary)


def _lines(text: str, indent: int = 0) -> int:
    return len(Text(plain(text)).wrap(Console(), _COLUMNS - indent))


def _certifiable(check: Check) -> list[str]:
    if check.status != "undecided" or not check.certifiable:
        return []
    overall = _tightest(check.certifiable_overall, check)
    if check.certifiable == check.certifiable_overall or check.scope == "overall":
        return [f"Certifiable today: {overall}."]
    per_stratum = _tightest(check.certifiable, check)
    return [f"Certifiable today in every stratum: {per_stratum}. Over all items: {overall}."]


def _tightest(limits: Mapping[str, float | None], check: Check) -> str:
    names = {name: FIGURE_NAMES.get(name, name.removeprefix("probes.")) for name in limits}
    lacking = {name: names[name] for name, limit in limits.items() if limit is None}
    none_holds = f"no limit on {joined(lacking.values(), 3)} would hold"
    if WITHHELD in check.notes:
        none_holds = f"a developer sees no bound on {joined(lacking.values(), 3)}"
    if lacking.keys() & DEFAULT_LIMITS:
        return f"nothing, as {none_holds}"
    known = (f"{names[n]} {amount(n, limit)}" for n, limit in limits.items() if limit is not None)
    return ", ".join([*known, f"but {none_holds}"] if lacking else known)


def _reasons(check: Check, detailed: bool, in_full: bool) -> outline.Block:
    reasons = [reason for reason in check.reasons if reason not in check.finding]
    if len(reasons) > _MOST_REASONS and not (detailed or in_full):
        left_out = f"({len(reasons) - _MOST_REASONS} more reasons come with --detail.)"
        reasons = [*reasons[: _MOST_REASONS - 2], left_out, *reasons[-2:]]
    points = Points(dict.fromkeys([*reasons, *check.waivers]))
    if len(reasons) > _MOST_REASONS and detailed:
        return Section(f"{len(points.sentences)} more reasons", [points], "closed")
    return points


def _limits(limits: Sequence[LimitCheck], detailed: bool) -> Table:
    """One criterion's limits, with a row for each stratum."""
    names = [name for name in DEFAULT_LIMITS if any(limit.limit == name for limit in limits)]
    strata, make_cell = StratumColumn(limits), _detailed_limit if detailed else _short_limit
    rows: list[list[outline.Value]] = []
    for _, group in groupby(limits, lambda limit: limit.stratum):
        row = list(group)
        cells = {limit.limit: make_cell(limit) for limit in row}
        rows.append([strata.label(row[0]), *(cells.get(name, "") for name in names)])
    overall = {
        limit.limit: amount(limit.limit, limit.threshold) for limit in limits if not limit.stratum
    }
    headers = [strata.header, *figure_headers(names)]
    footer = () if detailed else ["limit", *(overall.get(name, "") for name in names)]
    return Table(f"Limits of {limits[0].criterion}", headers, rows, footer=footer)


def _bound(limit: LimitCheck) -> str:
    if limit.bound is None or limit.limit == "coverage":
        return ""
    return amount(limit.limit, limit.bound)


def _short_limit(limit: LimitCheck) -> Cell:
    mark, tone = _MARKS[limit.outcome], LIMIT_TONES.get(limit.outcome, "")
    if limit.value is None or limit.outcome == "waived":
        return Cell(UNDEFINED, status=mark, tone=tone)
    return Cell(amount(limit.limit, limit.value), _bound(limit), status=mark, tone=tone)


def _detailed_limit(limit: LimitCheck) -> Cell:
    is_broken, bound = limit.outcome == "broken", _bound(limit)
    return Cell(
        UNDEFINED if limit.value is None else amount(limit.limit, limit.value),
        interval=f"at {'best' if is_broken else 'worst'} {bound}" if bound else "",
        notes=[f"limit {amount(limit.limit, limit.threshold)}: {limit.outcome}"],
        tone=LIMIT_TONES.get(limit.outcome, ""),
        warning="beyond its limit" if is_broken else "",
        hint=limit.reason,
    )


def ledger_outline(ledger: Ledger) -> Outline:
    blocks = [_tries(ledger.entries), _rounds(ledger.rounds)]
    return Outline(ledger.finding, summary=[Paragraph(ledger.allowance.sentence())], blocks=blocks)


def _tries(entries: Sequence[LedgerEntry]) -> Section:
    records: list[outline.Record] = [
        {
            "Judge": Cell(entry.judge, notes=[entry.role]),
            "Criterion": entry.criterion,
            "Version": Cell(entry.version[:8], code=True),
            "First shown": Cell(entry.time, notes=[f"to {entry.by}"]),
            "Looks": entry.looks,
            "Risk": _risk(entry),
        }
        for entry in entries
    ]
    explanation = Paragraph(
        "Each judge version whose holdout figures were shown is a try, and each try makes the gate "
        "stricter. Its risk is its share of the allowed chance of certifying an unfit judge. A "
        "developer's further view of a version is a try too, and leaves the gate as it is.",
        "help",
    )
    table = Table.of("Tries", records, text_columns=range(4))
    return Section("Ledger of tries", [explanation, table] if entries else [])


def _risk(entry: LedgerEntry) -> str:
    if not entry.counts:
        return "retired"
    return percent(entry.risk, 2) if entry.risk else "further view"


def _rounds(rounds: Sequence[HoldoutRound]) -> Section:
    rows: list[list[outline.Value]] = []
    for drawn in rounds:
        if drawn.retired:
            state = Cell(status="retired to tune")
        else:
            state = Cell(status="in the holdout", slot=Slot("retire", drawn))
        rows.append([f"{drawn.campaign}, round {drawn.number}", drawn.items, state])
    explanation = Paragraph(
        "Retiring moves a whole round, with its items' families, to tune for good. Single items "
        "cannot be retired, since removing the errors would turn unfit into fit.",
        "help",
    )
    table = Table("Rounds that drew holdout items", ["Round", "Items", "State"], rows)
    return Section("Rounds", [explanation, table] if rounds else [])
