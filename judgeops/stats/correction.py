"""The pass rate that people would give, from plain arrays."""

import numpy as np
from numpy.typing import ArrayLike

from judgeops.errors import InputError
from judgeops.results import Figure
from judgeops.stats.confusion import FAIL, PASS
from judgeops.stats.estimate import Estimate
from judgeops.stats.grouping import Families, totals
from judgeops.stats.survey import FIRST_CELL, Survey, Tabulation


def corrected_pass_rate(
    labels: ArrayLike, verdicts: ArrayLike, unlabelled_verdicts: ArrayLike
) -> Figure:
    """The post-stratified pass rate, Σ_v (N_v / N) p_v, with the interval that a report gives it.

    N_v of all N items have the verdict v, and people passed a share p_v of the labelled ones among
    them. 1 is a pass and 0 a fail. `labels` and `verdicts` belong to the same items. Items are
    assumed independent, and labelled at random within each verdict (Cochran, 1977, section 5A.9).

    >>> round(corrected_pass_rate([1, 1, 0, 0], [1, 1, 1, 0], [1] * 72 + [0] * 24).value, 2)
    0.5
    """
    human, judge, others = map(np.ravel, (labels, verdicts, unlabelled_verdicts))
    if human.shape != judge.shape:
        raise InputError(f"There are {human.size} labels but {judge.size} verdicts on their items.")
    if not all(((values == 0) | (values == 1)).all() for values in (human, judge, others)):
        raise InputError("Labels and verdicts must be 1 for a pass or 0 for a fail.")
    if not human.size:
        return Figure.undefined("No item here has a label.")
    verdict, labelled = np.where(np.append(judge, others), PASS, FAIL), np.arange(human.size)
    cell = FIRST_CELL + verdict
    rate = totals(cell[labelled], labelled >= 0, cell.max() + 1) / np.maximum(np.bincount(cell), 1)
    survey = Survey(
        classes=2,
        families=Families.of(np.arange(len(cell))),
        cell=cell,
        rate=rate,
        labelled=labelled,
        human=np.where(human, PASS, FAIL),
        probability=rate[cell[labelled]],
        first_later_cell=len(rate),
    )
    posterior = Tabulation(survey, 0 * cell, [verdict]).posterior(0)
    note = "The judge gave a verdict that no labelled item has."
    return Estimate(posterior, (True, False), unrepresented_note=note).figure("pass_rate")
