"""The items behind an error count on a stored set's tune split."""

from collections.abc import Mapping, Sequence

import numpy as np

from judgeops.access import Actor
from judgeops.calibration.check_tags import names_tags, tag_groups
from judgeops.calibration.disagreements import KINDS, described, mistake_kinds, mistakes
from judgeops.calibration.report import answers_rubric
from judgeops.calibration.results import Disagreements, Mistake
from judgeops.calibration.subjects import Subject, plain_name
from judgeops.holdout.visibility import require_judge
from judgeops.model.categories import Categories
from judgeops.model.identity import fold
from judgeops.model.text_fields import text_field
from judgeops.sets.opening import open_pool
from judgeops.stats.grouping import Codes
from judgeops.workspace import Workspace


def list_disagreements(
    workspace: Workspace,
    actor: Actor,
    name: str,
    judge: str,
    *,
    criterion: str | None = None,
    stratum: Mapping[str, str] | None = None,
    kind: Mistake | None = None,
    label: str | None = None,
    verdict: str | None = None,
    offset: int = 0,
    limit: int = 50,
) -> Disagreements:
    """No holdout item is ever listed, even for a lead."""
    actor.require("developer", "see disagreements")
    pool = open_pool(workspace, name)
    require_judge(
        actor, pool.definition, plain_name(pool, judge), "see an evaluation judge's verdicts"
    )
    criterion = pool.definition.criterion_name(criterion)
    version = pool.version(judge, criterion)
    if version is None or not answers_rubric(pool, version):
        return Disagreements(total=0, disagreements=[])
    subject = Subject(pool, version, "tune")
    wrong = mistakes(subject, pool.within("tune"))
    filters: list[tuple[str | None, Sequence[str], Codes]] = [
        (kind, KINDS, mistake_kinds(subject, wrong)),
        (label, subject.scale.values, subject.labels[wrong]),
        (verdict, subject.scale.values, subject.verdicts[wrong]),
    ]
    for field, value in (stratum or {}).items():
        if rule := text_field(field):
            values = Categories.of(map(rule.value, pool.items(wrong)))
            filters.append((value, values.names, values.codes))
        elif names_tags(pool, field):
            tagged = (it.codes[wrong] for tag, it in tag_groups(pool) if fold(tag) == fold(value))
            filters.append(("with", ("without", "with"), next(tagged, 0 * wrong)))
        else:
            filters.append((value, pool.field(field).names, pool.field(field).codes[wrong]))
    matching = np.ones(len(wrong), dtype=np.bool_)
    for wanted, names, codes in filters:
        if wanted is not None:
            matching &= np.array([fold(known) == fold(wanted) for known in names], bool)[codes]
    page = wrong[matching][max(offset, 0) :][: max(limit, 0)]
    listed = described(subject, page, pool.definition.strata)
    return Disagreements(total=int(matching.sum()), disagreements=listed)
