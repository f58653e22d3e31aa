"""A checklist's figures by tag, and what a reader must know of its counts."""

from collections.abc import Iterator

import numpy as np

from judgeops import size_limits
from judgeops.calibration.wording import counted
from judgeops.model.categories import Categories
from judgeops.model.checks import TAG_SEPARATOR, TAGS
from judgeops.model.identity import fold
from judgeops.model.pool import Pool
from judgeops.model.records import Split
from judgeops.model.verdicts import MISSING

COUNTS_CHECKS = (
    "Figures and counts of items are of checks, and a label answers one check. A check with "
    "negative points passes when it is not met. One that people find not applicable is left out."
)


def tag_field(pool: Pool) -> str:
    """What a report calls the tags, as if they were a field."""
    return "check_tag" if pool.has_field("tag") else "tag"


def names_tags(pool: Pool, field: str) -> bool:
    is_tags = fold(field) in ("tag", "tags", "check_tag") and not pool.has_field(field)
    return is_tags and pool.definition.has_checklists


def tag_groups(pool: Pool) -> Iterator[tuple[str, Categories]]:
    """Each tag, with the checks split into those "without" and "with" it. A check may have several,
    so the groups overlap. Beyond the limit on strata, the rarest are left out."""
    lists = pool.columns.field(TAGS)
    spelled: dict[str, str] = {}
    having: dict[str, list[int]] = {}
    for code, tags in enumerate(lists.names):
        for tag in filter(None, tags.split(TAG_SEPARATOR)):
            having.setdefault(spelled.setdefault(fold(tag), tag), []).append(code)
    sizes = np.bincount(lists.codes)
    commonest = sorted(having, key=lambda tag: -sizes[having[tag]].sum())[: size_limits.STRATA]
    for tag in sorted(commonest, key=fold):
        has_tag = np.isin(lists.codes, having[tag]).astype(np.int32)
        yield tag, Categories(("without", "with"), has_tag)


def checklist_sizes(pool: Pool, criterion: str, split: Split) -> str:
    within = pool.within(split)
    labelled = within & (pool.labels[criterion].reference != MISSING)
    every, with_labels = (
        f"{counted(len(rows), 'check')} of {counted(pool.count_items(rows), 'item')}"
        for rows in map(np.flatnonzero, (within, labelled))
    )
    sizes = f"There are {every}, with labels on {with_labels}."
    if dropped := int((pool.unlisted & (pool.labels[criterion].reference != MISSING)).sum()):
        sizes += f" The set leaves out {counted(dropped, 'labelled check')} that no item lists now."
    return sizes
