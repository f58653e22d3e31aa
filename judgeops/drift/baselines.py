"""Take a baseline: the canary graded three times."""

import numpy as np

from judgeops.drift.answers import Answers
from judgeops.drift.canary import Baseline
from judgeops.drift.results import BaselineTaken
from judgeops.drift.triggers.judge_changes import ANSWERED, main_models
from judgeops.model.verdicts import MISSING
from judgeops.stats.canary import flip_rate


def answered(baseline: Baseline, answers: Answers) -> tuple[Baseline, BaselineTaken] | None:
    """The baseline with its answers, or None if an outage left too few, or none is a verdict."""
    whole = (answers.codes != MISSING).all(axis=1)
    if whole.mean() < ANSWERED or not (answers.codes >= 0).any():
        return None
    served = sorted({*baseline.served_models, *main_models(answers.served_models)})
    taken = BaselineTaken(
        questions=int(np.count_nonzero(whole)),
        calls=answers.calls,
        flip_rate=flip_rate(answers.codes[whole]),
    )
    update = {
        "answers": answers.codes.tolist(),
        "salted": answers.calls > 0,
        "served_models": served,
        "fallback_models": sorted(set(answers.served_models) - set(served)),
    }
    return baseline.model_copy(update=update), taken
