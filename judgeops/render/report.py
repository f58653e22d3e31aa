"""The outline of a calibration report."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Protocol, TypeVar

from judgeops.calibration import results
from judgeops.calibration.results import THIN_BELOW, JudgeFigures, ThinStrata
from judgeops.calibration.wording import (
    FIGURE_NAMES,
    amount,
    counted,
    is_share,
    joined,
    percent,
    rater_name,
    stratum_name,
    value_name,
    where,
)
from judgeops.model.definition import RATE_LIMITS
from judgeops.model.scales import SCALES
from judgeops.render import outline, people, ratings
from judgeops.render.figures import (
    LIMIT_TONES,
    SPLIT_NAMES,
    UNDEFINED,
    StratumColumn,
    figure_cell,
    figure_headers,
    main_strata,
    optional_headers,
    value_text,
)
from judgeops.render.outline import Cell, Outline, Paragraph, Points, Section, Table
from judgeops.render.raters import agreement_blocks, agreement_sentence
from judgeops.render.systems import systems_section
from judgeops.results import Figure

if TYPE_CHECKING:
    from judgeops.drift.findings import RatesAtMix

ErrorsLink = Callable[[JudgeFigures, str | None], str]
"""The address of a row's false passes, its false failures or, given None, all its errors."""


class _OnCriterion(Protocol):
    @property
    def criterion(self) -> str: ...


Row = TypeVar("Row", bound=_OnCriterion)

_SOURCES = {"table": "table", "folder": "set folder", "store": "stored set"}
_SIDE_BY_SIDE = "The judges side by side"
_MOST_OPEN_CONFUSIONS = 6
_GLOSSARY = (
    "False pass: of the items that people fail, the share that the judge passes.",
    "False failure: of the items that people pass, the share that the judge fails.",
    "Kappa: agreement beyond chance, where 1 is perfect.",
    "Pass rate: the share that people would pass.",
    "Coverage: the share with both a verdict and a settled label.",
    "Figures are weighted for how the labels were drawn, so they can differ from the plain counts "
    "beside them.",
)


def report_outline(
    report: results.Report,
    *,
    detailed: bool = False,
    in_full: bool = False,
    folded: bool = False,
    link: ErrorsLink | None = None,
) -> Outline:
    """The short form has one table for each criterion. `in_full` gives every table, with a row
    for every stratum. `detailed` is for pages: it adds the plots, the confusion tables and the
    disagreements, and folds the thin strata away. With several judges, `folded` leaves only the
    table that sets them side by side open."""
    scope = f"{report.set} ({_SOURCES[report.source]}), {SPLIT_NAMES[report.split]}"
    summary: list[outline.Block] = [
        Points(report.findings[1:]),
        Paragraph(f"{scope}. Under each figure is its 95% interval.", "muted"),
    ]
    sections = []
    for name, criterion in report.criteria.items():
        builder = _Builder(report, name, detailed, in_full, link)
        blocks = builder.everything() if detailed or in_full else builder.short()
        if folded and len(builder.judges) > 1:
            blocks = _folded(blocks)
        sections.append(Section(name, list(blocks), subtitle=criterion.question))
    if detailed:
        glossary = [*_GLOSSARY, *ratings.glossary(report.results)]
        if folded:
            sections.append(outline.notes_section(*report.notes))
            sections.append(Section("How to read this", [outline.notes(*glossary)], "closed"))
        else:
            sections.append(Section("How to read this", [outline.notes(*glossary, *report.notes)]))
        return Outline(report.finding, summary=summary, blocks=sections)
    more = [] if in_full or not report.results else ["--detail prints every table."]
    if report.disagreements:
        listed = counted(len(report.disagreements), "disagreement")
        more.append(f"--html FILE or --json lists {listed}.")
    sections.append(outline.notes_section(*report.notes, " ".join(more)))
    return Outline(report.finding, summary=summary, blocks=sections)


def _folded(blocks: Iterator[outline.Block]) -> Iterator[outline.Block]:
    """Each section after the first, behind its title."""
    yield next(blocks)
    for block in blocks:
        if isinstance(block, Section) and block.title:
            title = f"{block.title} ({block.subtitle})" if block.subtitle else block.title
            yield Section(title, [Section("", block.blocks, "card")], "closed")
        else:
            yield block


@dataclass(frozen=True)
class _Builder:
    """The blocks of one criterion. A judge's `rows` are all items first, then each stratum."""

    report: results.Report
    criterion: str
    detailed: bool
    in_full: bool
    link: ErrorsLink | None

    @cached_property
    def judges(self) -> list[list[JudgeFigures]]:
        figures = self._here(self.report.results)
        return [list(rows) for _, rows in groupby(figures, lambda row: row.judge)]

    @property
    def _apart(self) -> Sequence[str]:
        """The figures about people, if they are shown once and apart from the judges' tables."""
        return people.NAMES if len(self.judges) > 1 else ()

    def short(self) -> Iterator[outline.Block]:
        judges = self.judges
        if not judges:
            yield self._agreement()
            return
        sentences: list[str] = []
        if len(judges) > 1:
            yield self._side_by_side()
            for rows in people.sources(judges):
                sentences += people.sentences(rows[0], self._unit)
            sentences += (
                f"{rows[0].judge}: {remark}"
                for rows in judges
                for remark in self._remarks(rows[:1])
            )
        else:
            yield self._card(judges[0], self._table(judges[0]))
        raters = self._here(self.report.raters)[:1]
        sentences += (agreement_sentence(row, self._unit) for row in raters if row.items)
        yield Points(sentences)
        yield self._mixes()
        if "alt_test" in judges[0][0].limits:
            yield ratings.alt_tests(judges, every_stratum=False)

    def everything(self) -> Iterator[outline.Block]:
        judges = self.judges
        if len(judges) > 1:
            yield Section(_SIDE_BY_SIDE, [self._side_by_side()], "card")
        for rows in judges:
            yield self._card(rows, self._judge(rows))
        yield self._mixes()
        for rows in people.sources(judges) if self._apart else ():
            ranking = next(iter(self._here(self.report.rankings, rows[0].judge)), None)
            mix = next(iter(self._here(self.report.mixes, rows[0].judge)), None)
            yield people.people_section(
                self._gathered(rows)[0], ranking, mix, detailed=self.detailed
            )
        yield ratings.alt_tests(judges, every_stratum=True)
        yield self._agreement()

    def _here(self, rows: Iterable[Row], judge: str | None = None) -> list[Row]:
        """Those on this criterion, and of a `judge` if one is given."""
        here = (row for row in rows if row.criterion == self.criterion)
        return [row for row in here if judge is None or getattr(row, "judge", None) == judge]

    def _card(self, rows: Sequence[JudgeFigures], blocks: Iterable[outline.Block]) -> Section:
        role, split = f"{rows[0].role} judge", f"on {SPLIT_NAMES[rows[0].split]}"
        return Section(rows[0].judge, list(blocks), "card", subtitle=split, status=role)

    def _agreement(self) -> Section:
        raters = self._here(self.report.raters)
        blocks = agreement_blocks(
            raters, self._unit, every_stratum=self.in_full, detailed=self.detailed
        )
        return Section("Rater agreement", list(blocks), "card")

    def _mixes(self) -> Section:
        if not (mixes := self._here(self.report.mixes)):
            return Section("", [])
        names = [name for name in _figure_names(self.judges[0][0]) if name not in self._apart]
        return _mixes(mixes, names)

    def _names(self, overall: JudgeFigures, *, alone: bool) -> list[str]:
        """The figures of a table. One that stands `alone` also has the main ones on ratings."""
        names = _figure_names(overall)
        if alone and overall.mae:
            names += [name for name in ("spearman", "bias", "mean_rating") if name not in names]
        elif alone and not overall.compared and overall.spearman and "spearman" not in names:
            names.append("spearman")
        return [name for name in names if name not in self._apart and getattr(overall, name)]

    @property
    def _unit(self) -> str:
        return SCALES[self.report.criteria[self.criterion].scale].unit_name

    def _gathered(
        self, rows: Sequence[JudgeFigures]
    ) -> tuple[list[JudgeFigures], list[JudgeFigures]]:
        """The rows with each field's thin strata as one, and the thin strata's own rows."""
        pooled = {row.field: row for row in self._here(self.report.thin, rows[0].judge)}
        if self.in_full or not pooled:
            return list(rows), []
        shown, thin = [rows[0]], []
        for field, strata in groupby(rows[1:], lambda row: next(iter(row.stratum))):
            if (together := pooled.get(field)) is None:
                shown += strata
                continue
            gathered = {*together.values, *together.unlabelled}
            for row in strata:
                if row.stratum[field] in gathered:
                    thin.append(row)
                if row.stratum[field] not in gathered or row.stratum[field] in together.beyond:
                    shown.append(row)
            shown.append(together)
        return shown, thin

    def _side_by_side(self) -> Table:
        judges = self.judges
        named = (name for rows in judges for name in self._names(rows[0], alone=True))
        names = list(dict.fromkeys(named))
        table_rows = []
        for rows in judges:
            overall, strata = rows[0], StratumColumn(rows)
            role: str = overall.role
            if self.report.split == "mixed":
                role += f", {overall.split}"
            judge = Cell(overall.judge, notes=[role, *_referred(overall)])
            figures = [
                _figure(overall, name) if getattr(overall, name) else Cell(UNDEFINED)
                for name in names
            ]
            weak = joined(map(strata.label, filter(_breaks_a_limit, self._gathered(rows)[0])), 4)
            beyond = Cell(weak, tone="bad") if weak else Cell("none")
            table_rows.append([judge, _coverage(overall), *figures, beyond])
        headers = ["Judge", "Coverage", *figure_headers(names), "Clearly beyond a limit in"]
        return Table(
            _SIDE_BY_SIDE,
            headers,
            table_rows,
            text_columns=(0, len(headers) - 1),
            optional=optional_headers(names, judges[0][0].limits),
            style="stacked",
        )

    def _table(self, rows: Sequence[JudgeFigures]) -> Iterator[outline.Block]:
        """The short form of one judge."""
        rows, thin = self._gathered(rows)
        rows, left_out = main_strata(rows, _importance)
        yield self._figures(rows, alone=True)
        left_out = left_out or ("--detail lists each thin stratum." if thin else None)
        yield outline.notes(*self._remarks(rows), left_out)

    def _remarks(self, rows: Sequence[JudgeFigures]) -> Iterator[str]:
        yield from _missing_figures(rows)
        yield from stratum_limits(rows)
        yield from filter(None, [_unresolved(rows[0], self._unit)])
        yield from (_thin_note(row) for row in rows if isinstance(row, ThinStrata))

    def _judge(self, rows: Sequence[JudgeFigures]) -> Iterator[outline.Block]:
        judge = rows[0].judge
        rows, thin = self._gathered(rows)
        yield outline.Plots(rows)
        yield self._figures(rows)
        yield ratings.beside_mean(rows, without=self._apart)
        yield from map(outline.Curve, self._here(self.report.curves, judge))
        yield outline.notes(*self._remarks(rows))
        if thin:
            table = self._figures(thin)
            table = replace(table, caption=f"{table.caption}, in each thin stratum")
            blocks: outline.Blocks = [
                table,
                ratings.beside_mean(thin, without=self._apart),
                outline.notes(*_missing_figures(thin)),
                _confusions(thin),
            ]
            yield Section("Each thin stratum", blocks, "closed")
        for ranking in self._here(self.report.rankings, judge):
            if len(ranking.systems) > 1:
                yield systems_section(ranking, self.detailed, with_people=not self._apart)
        if self.detailed:
            title = f"Confusion tables, in labelled {self._unit}s"
            few = len(rows) <= _MOST_OPEN_CONFUSIONS and not self._apart
            yield Section(title, [_confusions(rows)], "open" if few else "closed")
            errors = self._here(self.report.disagreements, judge)
            title = f"{counted(len(errors), 'disagreement')}, with the judge's reasons"
            if self.report.source == "store":
                title += " (tune split)"
            yield Section(title, [disagreement_examples(errors)], "closed")

    def _figures(self, rows: Sequence[JudgeFigures], *, alone: bool = False) -> Table:
        """As text it has coverage under the number labelled, so that it fits 80 columns."""
        overall, strata = rows[0], StratumColumn(rows)
        names = self._names(overall, alone=alone)
        table_rows = []
        for row in rows:
            cells, coverage = [Cell(strata.label(row), notes=_referred(row))], _coverage(row)
            if self.detailed:
                cells += [Cell(f"{row.labelled:,}", notes=[f"of {row.items:,}"]), coverage]
            else:
                cells.append(Cell(f"{row.labelled:,}", notes=[coverage.text], tone=coverage.tone))
            table_rows.append([*cells, *(self._with_errors(row, name) for name in names)])
        limits = {name: amount(name, limit) for name, limit in overall.limits.items()}
        if self.detailed:
            size_limits = {"Labelled": "", "Coverage": limits["coverage"]}
        else:
            size_limits = {"Labelled, coverage": limits["coverage"]}
        return Table(
            f"Figures of {overall.judge} on {overall.criterion}",
            [strata.header, *size_limits, *figure_headers(names)],
            table_rows,
            footer=["limit", *size_limits.values(), *(limits.get(name, "") for name in names)],
            optional=optional_headers(names, overall.limits),
            style="stacked",
        )

    def _with_errors(self, row: JudgeFigures, name: str) -> Cell:
        """A figure with its count of errors. Only on the tune split may that link to the items."""
        figure: Figure = getattr(row, name)
        count, total = figure.count or 0, figure.of or 0
        link = self.link if row.split == "tune" and not isinstance(row, ThinStrata) else None
        if name in RATE_LIMITS and total:
            address = link(row, name) if link and count else None
            return _figure(row, name, [f"{count:,} of {total:,}"], address)
        if name == "agreement" and link and count < total:
            return _figure(row, name, [f"{total - count:,} differ"], link(row, None))
        return _figure(row, name)


def _figure_names(row: JudgeFigures) -> list[str]:
    """Those of a judge's main table. `ratings.beside_mean` gives the rest."""
    names = ["kappa", "weighted_kappa", "agreement"] if row.recall else []
    if "spearman" in row.limits:
        names.append("spearman")
    if "false_pass" in row.limits:
        names = [*RATE_LIMITS, *names, "pass_rate"]
    return [name for name in names if getattr(row, name) is not None]


def _breaks_a_limit(row: JudgeFigures) -> bool:
    return any(row.position(name, getattr(row, name)) == "broken" for name in row.bounded)


def _importance(row: JudgeFigures) -> tuple[int, ...]:
    """A thin stratum that kept its row is beyond a limit, or the only one of its kind."""
    return (
        isinstance(row, ThinStrata),
        _breaks_a_limit(row),
        row.labelled < THIN_BELOW,
        row.labelled,
    )


def _thin_note(row: ThinStrata) -> str:
    def named(values: Iterable[str]) -> str:
        return f"{row.field} is {joined(map(value_name, values))}"

    labels = f"fewer than {THIN_BELOW} labels each" if row.labelled else "no label"
    note = f"One row pools the strata with {labels}, where {named(row.values)}."
    if row.unlabelled:
        note += f" It leaves out those with no label, where {named(row.unlabelled)}."
    if row.beyond:
        note += " Those that are beyond a limit also have rows of their own."
    return note


def _figure(
    row: JudgeFigures, name: str, small_print: Sequence[str] = (), link: str | None = None
) -> Cell:
    position = row.position(name, getattr(row, name))
    return figure_cell(
        getattr(row, name),
        is_share(name),
        tone=LIMIT_TONES.get(position, ""),
        warning="beyond its limit" if position == "broken" else "",
        notes=small_print,
        link=link,
    )


def _referred(row: "JudgeFigures | results.MixFigures | RatesAtMix") -> list[str]:
    return [f"{percent(row.referred)} referred"] if row.referred else []


def _coverage(row: JudgeFigures) -> Cell:
    return Cell(
        value_text(row.coverage),
        tone="warn" if row.low_coverage else "",
        notes=[f"{row.unresolved:,} unresolved"] if row.unresolved else (),
    )


def _missing_figures(rows: Sequence[JudgeFigures]) -> Iterator[str]:
    strata_by_reason: dict[str, dict[str, None]] = defaultdict(dict)
    for row in rows:
        figures = (getattr(row, name) for name in (*_figure_names(row), *ratings.NAMES))
        reasons = [figure.reason or "" for figure in figures if figure]
        for reason in filter(None, reasons):
            if not any(other.startswith(f"{reason} ") for other in reasons):
                strata_by_reason[reason][_row_name(row)] = None
    for reason, strata in strata_by_reason.items():
        yield f"In {joined(strata, 4)}: {reason}"


def _row_name(row: JudgeFigures) -> str:
    if isinstance(row, ThinStrata):
        return f"the thin strata of {row.field}"
    return stratum_name(row.stratum)


def stratum_limits(rows: Sequence[JudgeFigures]) -> Iterator[str]:
    """The limits that differ from those of all items, which a table's last row gives."""
    for row in rows:
        different = [
            f"{FIGURE_NAMES[name]} {amount(name, limit)}"
            for name, limit in row.limits.items()
            if limit != rows[0].limits.get(name)
        ]
        if different:
            yield f"Other limits apply {where(row.stratum)}: {joined(different)}."


def _unresolved(overall: JudgeFigures, unit: str) -> str | None:
    """How far the unresolved items could move the figures."""
    ranges = []
    for name in overall.bounded:
        figure = getattr(overall, name)
        if figure.best is not None and figure.worst is not None:
            best, worst = amount(name, figure.best), amount(name, figure.worst)
            if best != worst:
                ranges.append(f"{FIGURE_NAMES[name]} {best} to {worst}")
    if not ranges:
        return None
    items_are = counted(overall.unresolved, f"{unit} is", f"{unit}s are")
    return f"{items_are} unresolved. From the best case to the worst: {joined(ranges)}."


def _confusions(rows: Iterable[JudgeFigures]) -> Section:
    return Section("", [_confusion(row) for row in rows if row.labelled and row.recall], "row")


def _confusion(row: JudgeFigures) -> Section:
    values, stratum = row.confusion.values, _row_name(row)
    table_rows = []
    for label, counts in zip(values, row.confusion.counts, strict=True):
        cells = []
        for verdict, count in zip(values, counts, strict=True):
            error_tone: outline.Tone = "bad" if count else ""
            cells.append(Cell(f"{count:,}", tone="good" if verdict == label else error_tone))
        table_rows.append([Cell(label), *cells, figure_cell(row.recall[label])])
    headers = ["People ↓ Judge →", *values, "Recall"]
    caption = f"Confusion table of {row.judge}, {stratum}"
    return Section(stratum, [Table(caption, headers, table_rows, style="shaded")])


def disagreement_examples(
    errors: Iterable[results.Disagreement], link: Callable[[str], str] | None = None
) -> outline.Examples:
    """`link` gives the address of an item from its id."""
    return outline.Examples(
        outline.Example(
            error.item_id,
            answers={"people": error.label, "judge": error.verdict},
            texts={
                "Input": error.input,
                "Output A" if error.output_b else "Output": error.output,
                "Output B": error.output_b,
                "Reference": error.reference,
                "Check": error.check,
                "Judge's reason": error.reason,
                "Raters' notes": "\n".join(_rater_note(note, error) for note in error.notes),
                "Rated again": "\n".join(_rater_note(note, error) for note in error.again),
            },
            status=FIGURE_NAMES.get(error.kind, "disagreement"),
            note=stratum_name(error.stratum) if error.stratum else "",
            link=link(error.item_id) if link else None,
            slot=outline.Slot("disagreement", error),
        )
        for error in errors
    )


def _rater_note(note: results.RaterNote, error: results.Disagreement) -> str:
    answer = f"{rater_name(note.rater)} ({note.value or 'cannot tell'})"
    if note.note and note.order == "ba":
        answer += ", who saw B first, as A"
    pair = ("Output A", "Output B") if error.output_b else ()
    marks = (f"Marked {place.sentence(pair)}" for place in note.marks or ())
    return "\n".join([f"{answer}: {note.note}" if note.note else answer, *marks])


def _mixes(mixes: Sequence[results.MixFigures], names: Sequence[str]) -> Section:
    shares = (f"{percent(share)} {value_name(value)}" for value, share in mixes[0].mix.items())
    blocks: list[outline.Block] = [
        Paragraph(f"If {mixes[0].field} were {joined(shares, len(mixes[0].mix))}."),
        mix_table(mixes, names, by="judge"),
        outline.notes(*((mix.spearman or mix.agreement).reason for mix in mixes)),
    ]
    return Section("At another task mix", blocks, "card")


def mix_table(
    mixes: Sequence["results.MixFigures | RatesAtMix"], names: Sequence[str], *, by: str
) -> Table:
    """The figures called `names`, with a row for each "judge" or "criterion"."""
    rows = []
    for mix in mixes:
        labels = round(mix.effective_sample_size) if mix.effective_sample_size else UNDEFINED
        figures = (
            figure_cell(getattr(mix, name) or Figure.undefined(""), is_share(name))
            for name in names
        )
        rows.append([Cell(getattr(mix, by), notes=_referred(mix)), labels, *figures])
    headers = [by.capitalize(), "Effective labels", *figure_headers(names)]
    optional = optional_headers(names)
    return Table("Figures at another task mix", headers, rows, optional=optional, style="stacked")
