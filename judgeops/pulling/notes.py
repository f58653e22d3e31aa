"""What a reader must know about a pull: what it left out, and what its labels can show."""

from collections.abc import Iterator

from judgeops.calibration.wording import command, counted
from judgeops.errors import listed, quoted
from judgeops.pulling.gathering import Gathering
from judgeops.pulling.options import PullOptions
from judgeops.pulling.scores import ScoreRules

_LEFT_OUT = {
    "unfinished": ("Left out {} still running or arriving, for a later pull.", "trace"),
    "empty": ("Left out {} with neither input nor output.", "trace"),
    "too large": ("Left out {} too large or too deeply nested to store.", "trace"),
    "images": ("Left out {} with a damaged image, or beyond the limits on images.", "trace"),
    "other spans": ("Left out {} of a session or an inner span, and not of the output.", "score"),
}


def pull_notes(
    name: str, source: str, traces: Gathering, rules: ScoreRules, earlier: PullOptions | None
) -> Iterator[str]:
    options, columns = rules.options, rules.columns.values()
    labelled = [column for column in columns if column.criterion and not column.judged]
    blind = sum(column.blind for column in labelled)
    if in_view := sum(column.values.total() for column in labelled) - blind:
        yield (
            f"{counted(in_view, 'annotation')} cannot certify a judge: people could see its "
            f"verdict, and could choose the traces. For labels that count, draw a blind round with "
            f"{command('sample', name)}. If a queue hides verdicts and is filled at random, an "
            f"operator can say so with blind_random under [sources.{source}] in config.toml."
        )
    if blind:
        yield (
            f"{counted(blind, 'annotation')} can certify, since config.toml says that people saw "
            "no verdict and did not choose the traces."
        )
    if len(traces):
        scored = {column.name.casefold() for column in columns if column.judged}
        if silent := [judge for judge in options.judge if judge.casefold() not in scored]:
            yield f"None of these traces has a score from {listed(silent)}."
        elif not columns:
            yield "These traces have no scores. If those are on an inner span, name it with --span."
    for reason, (sentence, noun) in _LEFT_OUT.items():
        if count := traces.left_out[reason]:
            yield sentence.format(counted(count, noun))
    if options.where:
        yield f"The figures describe only the traces chosen by {listed(options.where)}."
    if earlier and (earlier.where, earlier.sample) != (options.where, options.sample):
        yield (
            f"The filter or the sample has changed. The items that came from {quoted(source)} "
            "before stay in the set, which then mixes the two."
        )
