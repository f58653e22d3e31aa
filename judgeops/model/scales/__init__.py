"""What each kind of scale means, for readers of files, raters, judges and reports.

Other code asks `criterion.answer_scale` for a behaviour or a capability, and never compares the
scale's name. To add a scale, subclass `Scale` and list the class in `SCALES`.
"""

from judgeops.model.scales.base import MISSING, UNRESOLVED, Order, Scale
from judgeops.model.scales.checklist import CHECK_SCALES, NOT_APPLICABLE, Checklist
from judgeops.model.scales.classes import FLAGS, PAIR_TITLES, Binary, Nominal, Pairwise
from judgeops.model.scales.ratings import Numeric, Ordinal, number_text

__all__ = [
    "CHECK_SCALES",
    "FLAGS",
    "MISSING",
    "NOT_APPLICABLE",
    "PAIR_TITLES",
    "SCALES",
    "UNRESOLVED",
    "Binary",
    "Checklist",
    "Nominal",
    "Numeric",
    "Order",
    "Ordinal",
    "Pairwise",
    "Scale",
    "number_text",
]

SCALES: dict[str, type[Scale]] = {
    scale.name: scale for scale in (Binary, Pairwise, Ordinal, Numeric, Nominal, Checklist)
}
