"""The gate's answer, and the ledger, in the terminal."""

from judgeops.calibration.wording import FIGURE_NAMES, amount, counted, percent
from judgeops.gate.results import Check, LimitCheck
from judgeops.holdout.ledger_types import Ledger, LedgerEntry
from judgeops.render import layout
from judgeops.render.terminal import (
    STYLES,
    UNDEFINED,
    bullets,
    console,
    headline,
    show_notes,
    table,
    text,
)

_MOST_REASONS = 8
_MARKS = {"met": "ok", "broken": "!", "open": "?", "waived": "waived"}


def show_check(check: Check) -> None:
    out = console()
    headline(out, check.finding, check.status)
    reasons = [each for each in check.reasons if each not in check.finding]
    if len(reasons) > _MOST_REASONS:
        left_out = f"({len(reasons) - _MOST_REASONS} more reasons are in --json.)"
        reasons = [*reasons[: _MOST_REASONS - 2], left_out, *reasons[-2:]]
    bullets(out, [*reasons, *(each for each in check.waivers if each not in reasons)])
    for grid in layout.limit_grids(check.limits):
        title = f"{grid.criterion}: each figure, with the bound that the gate held to its limit"
        made = table(title, grid.heading, *(FIGURE_NAMES[name] for name in grid.names))
        for label, cells in grid.rows:
            shown = (text(_cell(at), STYLES.get(at.outcome, "")) if at else "" for at in cells)
            made.add_row(text(label), *shown)
        overall = [amount(each.limit, each.threshold) for each in grid.rows[0][1] if each]
        made.add_row("limit", *overall, style="dim")
        out.print()
        out.print(made)
        rows = [row for row in check.results if row.criterion == grid.criterion]
        bullets(out, layout.own_limits(rows), "dim")
    out.print()
    if certificate := check.certificate:
        labels = counted(sum(certificate.labels.values()), "label")
        out.print(f"Certified on {labels}, until {certificate.expires:%Y-%m-%d}.")
    out.print(text(f"Next: {check.next_step}"), soft_wrap=True)
    show_notes(out, [note for note in check.notes if note not in check.reasons])


def _cell(check: LimitCheck) -> str:
    if check.value is None or check.outcome == "waived":
        return f"{UNDEFINED} {_MARKS[check.outcome]}"
    bounded = check.bound is not None and check.limit != "coverage"
    bound = f" ({amount(check.limit, check.bound or 0)})" * bounded
    return f"{amount(check.limit, check.value)}{bound} {_MARKS[check.outcome]}"


def _risk(entry: LedgerEntry) -> str:
    if not entry.counts:
        return "retired"
    return percent(entry.risk, 2) if entry.risk else "further view"


def show_ledger(ledger: Ledger) -> None:
    out = console()
    headline(out, ledger.finding)
    out.print(text(ledger.allowance.sentence()))
    if ledger.entries:
        made = table("Tries", "judge", "version", "criterion", "shown", "looks", "risk", left=4)
        for each in ledger.entries:
            made.add_row(
                text(each.judge),
                text(each.version[:8]),
                text(each.criterion),
                f"{each.time:%Y-%m-%d}",
                f"{each.looks:,}",
                _risk(each),
            )
        out.print()
        out.print(made)
    if ledger.rounds:
        made = table("Rounds", "round", "state", "items", left=2)
        for drawn in ledger.rounds:
            state = "retired to tune" if drawn.retired else "in the holdout"
            made.add_row(text(f"{drawn.campaign}/{drawn.number}"), state, f"{drawn.items:,}")
        out.print()
        out.print(made)
