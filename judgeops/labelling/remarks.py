"""A rater's flag and note on an item, which no other device or tab may erase unseen.

They are stored on the rater's latest label. Before an answer, or after it is taken back, that is
a retracted label.
"""

from collections.abc import Collection, Iterable

from judgeops.campaigns.standing import StoredLabel
from judgeops.labelling.leases import Lease
from judgeops.labelling.messages import Remark, Submission

_BREAK = "\n\n"


def latest_labels(
    history: Iterable[StoredLabel], lease: Lease, criteria: Collection[str]
) -> dict[str, StoredLabel]:
    """By criterion, the last label given under this lease, whether or not it stands."""
    return {
        label.criterion: label
        for label in history
        if (label.rater, label.lease_kind) == (lease.rater, lease.kind)
        and label.criterion in criteria
    }


def stored_remark(labels: Iterable[StoredLabel]) -> Remark:
    latest = max(labels, key=lambda label: label.id, default=None)
    return Remark(note=latest.note, flagged=latest.flagged) if latest else Remark()


def merged_remark(stored: Remark, submission: Submission) -> Remark:
    """Apply only what the sender changed. If two devices wrote a note, both notes are kept."""
    seen, note, flagged = submission.seen, submission.note, submission.flagged
    return Remark(
        note=stored.note if note is None else _merged_note(stored.note, seen.note, note),
        flagged=stored.flagged if flagged is None or flagged == seen.flagged else flagged,
    )


def _merged_note(stored: str, seen: str, sent: str) -> str:
    if sent == seen:
        return stored
    if stored == seen or sent.startswith(stored):
        return sent
    paragraphs = f"{_BREAK}{stored}{_BREAK}"
    before, edited, after = paragraphs.partition(f"{_BREAK}{seen}{_BREAK}")
    if seen and edited:
        parts = [before.removeprefix(_BREAK), sent, after.removesuffix(_BREAK)]
    else:
        parts = [stored] if f"{_BREAK}{sent}{_BREAK}" in paragraphs else [stored, sent]
    return _BREAK.join(filter(None, parts))
