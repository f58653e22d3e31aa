"""What a developer may see of a probe's result."""

from typing import get_args

from judgeops.access import Actor
from judgeops.calibration.report import Withheld
from judgeops.holdout import visibility
from judgeops.model.pool import Pool
from judgeops.model.probes import SIGNED_PROBES, Probe
from judgeops.model.records import Split


def visible_probe(actor: Actor, pool: Pool, judge: str, probe: Probe) -> Probe | None:
    """Of an evaluation judge, the overall figure only. From the holdout, nothing that rests on a
    few items. The signed probes group items by what is no declared stratum."""
    grouped = probe.name in SIGNED_PROBES
    if not visibility.sees_judge(actor, pool.definition, judge):
        fields = {"name", "criterion", "finding", "figure", "version", "time"}
        return None if grouped else Probe(**probe.model_dump(include=fields))
    split: Split = next((name for name in get_args(Split) if name == probe.split), "tune")
    if not visibility.is_held_out(actor, pool, judge, split) or not (grouped or probe.counts):
        return probe
    versions = [version for version in pool.versions if version.id == probe.version]
    hidden = Withheld(
        visibility.withheld_strata(actor, pool, versions, split) if versions else [{}]
    )
    if grouped:
        sizes = (figure.of for figure in probe.figures.values() if figure.of is not None)
        small = any(size < visibility.SMALLEST_STRATUM for size in sizes)
        return None if small or hidden.hides({}) else probe
    counts = [
        row for row in probe.counts or () if not (hidden.hides({}) or hidden.hides(row.stratum))
    ]
    return probe.model_copy(update={"counts": counts})
