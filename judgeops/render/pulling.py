"""The outlines of a pull and of a set's sources."""

from collections.abc import Callable

from judgeops.calibration.wording import counted, joined
from judgeops.pulling.options import PullOptions
from judgeops.pulling.results import Pull, ScoreReading, Sources
from judgeops.remedies import Remedy
from judgeops.render.outline import Cell, Outline, Paragraph, Points, Record, Table

_GIVEN_BY = {"judge": "a judge", "person": "people", "code": "code", "api": "the API"}


def pull_finding(pull: Pull) -> str:
    if any(score.problem for score in pull.scores):
        return "Some scores cannot be read yet, so a pull would stop."
    if pull.preview:
        return (
            f"A pull from {pull.source} would add {pull.new:,} of these "
            f"{counted(pull.traces, 'trace')}. Nothing was stored."
        )
    counts = {"item": pull.added.items, "verdict": pull.added.verdicts, "label": pull.added.labels}
    added = joined(counted(count, noun) for noun, count in counts.items() if count)
    if pull.created:
        return f"Created the set {pull.set} with {added} from {pull.source}."
    if added:
        return f"Added {added} from {pull.source} to the set {pull.set}."
    return f"Nothing is new among the {counted(pull.traces, 'trace')} read from {pull.source}."


def pull_outline(pull: Pull) -> Outline:
    problems = dict.fromkeys(score.problem for score in pull.scores if score.problem)
    fields = f"Fields for --by, --keep and --where: {', '.join(pull.fields)}."
    settings = _flags(pull.options)
    return Outline(
        pull_finding(pull),
        blocks=[
            scores_table(pull),
            Points(problems, tone="bad"),
            Points(pull.notes),
            Paragraph(fields if pull.preview and pull.fields else "", "muted"),
            Paragraph(
                f"The set remembers: {settings}" if settings and not pull.preview else "", "muted"
            ),
        ],
    )


def scores_table(pull: Pull, worded: Callable[[str], str] = str) -> Table:
    """A page passes `worded`, to name its controls in place of options."""
    records = [_record(score, worded) for score in pull.scores]
    return Table.of("Scores", records, text_columns=(0, 1, 2))


def sources_outline(sources: Sources) -> Outline:
    if not sources.sources:
        return Outline("No source is named. Add a [sources.NAME] table to config.toml.")
    records: list[Record] = [
        {
            "Source": Cell(source.name, notes=[source.api or "not in config.toml"]),
            "Last pull": source.pulled or "never",
            "Settings": _flags(source.options) if source.options else "",
            "Error": Cell(source.error or "", notes=[source.failed] if source.failed else []),
        }
        for source in sources.sources
    ]
    return Outline(blocks=[Table.of("Sources", records, text_columns=(0, 1, 2, 3))])


def _record(score: ScoreReading, worded: Callable[[str], str]) -> Record:
    values = ", ".join(f"{value} ({count:,})" for value, count in score.values.items())
    notes = [worded(score.reading)] if score.reading else []
    if score.read_as == "labels":
        notes.append(f"{score.blind:,} can certify" if score.blind else "none can certify")
    read_as = f"{score.read_as} on {score.criterion}" if score.read_as else "left out"
    return {
        "Score": Cell(score.name, notes=[f"from {_GIVEN_BY[score.kind]}", *score.models]),
        "Read as": Cell(read_as, notes=notes, status="unreadable" if score.problem else ""),
        "Commonest values": values,
        "Count": score.count,
    }


def _flags(options: PullOptions) -> str:
    stated = options.stated()
    if options.since:
        stated["since"] = options.since.isoformat().removesuffix("T00:00:00+00:00")
    if options.where:
        stated["where"] = [
            f"{name}={it}" for name, values in options.where.items() for it in values
        ]
    return Remedy("", stated).flags()
