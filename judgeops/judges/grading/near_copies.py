"""Stop a developer from deducing an evaluation judge's single verdicts from a grading's totals."""

from collections import Counter

from judgeops.errors import ForbiddenError
from judgeops.judges.grading.candidates import Candidate, load_candidate
from judgeops.judges.uses import candidates_graded
from judgeops.model.identity import digest
from judgeops.model.transcript.text import content_text
from judgeops.workspace import Workspace

MIN_OUTPUTS = 10
"""Over fewer outputs, an evaluation judge's totals would give away its single verdicts."""


def require_enough_outputs(candidate: Candidate) -> None:
    if len(_weights(candidate)) < MIN_OUTPUTS:
        raise ForbiddenError(
            f"A developer can have an evaluation judge grade {MIN_OUTPUTS} or more different "
            "outputs at once. Over fewer, the totals would show its single verdicts."
        )


def near_copy_note(
    workspace: Workspace, set_id: int, judge: str, candidate: Candidate
) -> str | None:
    """Why the totals are withheld, if subtracting an earlier candidate's would reveal verdicts."""
    weights = _weights(candidate)
    for earlier in candidates_graded(workspace, set_id, judge):
        if earlier == candidate.hash:
            break
        other = _weights(load_candidate(workspace, set_id, earlier))
        changed = max(len(weights.items() - other.items()), len(other.items() - weights.items()))
        if 0 < changed < MIN_OUTPUTS:
            return (
                f"Only a lead gets these totals. The outputs differ from the candidate "
                f"{earlier[:12]} in fewer than {MIN_OUTPUTS} places, so the two scores together "
                "would show single verdicts."
            )
    return None


def _weights(candidate: Candidate) -> dict[str, float]:
    """How much each different output counts in the score. Case and spacing make no difference."""
    trials = Counter(item.fields["task"] for _, item in candidate.gradable)
    weights: dict[str, float] = {}
    for place, _ in candidate.gradable:
        item = candidate.items[place]
        texts = (content_text(part or "") for part in (item.input, item.output, item.output_b))
        content = digest([text.casefold().split() for text in texts])
        weights[content] = round(weights.get(content, 0) + 1 / trials[item.fields["task"]], 9)
    return weights
