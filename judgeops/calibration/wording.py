"""How figures, strata and raters are named in sentences."""

import shlex
from collections.abc import Iterable, Mapping

from judgeops.model.identity import fold

FIGURE_NAMES = {
    "false_pass": "false pass",
    "false_failure": "false failure",
    "kappa": "kappa",
    "weighted_kappa": "weighted kappa",
    "spearman": "Spearman",
    "kendall": "Kendall's tau",
    "pearson": "Pearson",
    "mae": "mean absolute error",
    "bias": "bias",
    "alt_test": "winning rate",
    "agreement": "agreement",
    "pass_rate": "pass rate",
    "mean_rating": "mean rating",
    "coverage": "coverage",
    "rater_alpha": "rater agreement",
}
_NOT_SHARES = (
    "kappa",
    "weighted_kappa",
    "rater_alpha",
    "spearman",
    "kendall",
    "pearson",
    "mae",
    "bias",
    "mean_rating",
)


def percent(share: float, digits: int = 0) -> str:
    """A share that is not exactly none or all never reads as 0% or 100%."""
    while digits < 4 and 0 < abs(share) < 1 and round(abs(share) * 100, digits) in (0, 100):
        digits += 1
    return f"{share:.{digits}%}"


def is_share(figure_name: str) -> bool:
    return figure_name not in _NOT_SHARES


def amount(figure_name: str, value: float) -> str:
    """A figure's value or limit, as a percentage where it is a share."""
    if is_share(figure_name):
        return percent(value, 1).replace(".0%", "%")
    return f"{round(value, 3):zg}"


def value_name(value: str) -> str:
    return value or "(empty)"


def stratum_name(stratum: Mapping[str, str]) -> str:
    named = (f"{field} = {value_name(value)}" for field, value in stratum.items())
    return ", ".join(named) or "all items"


def where(stratum: Mapping[str, str]) -> str:
    return f"where {stratum_name(stratum)}" if stratum else "over all items"


def referral_sentence(judge: str, share: float) -> str:
    return (
        f"{judge} refers {percent(share)} of the items to people, whose answers count as right, "
        "so a rater's own errors are not in its figures."
    )


def is_simulated(rater: str) -> bool:
    """Labels do not record this, so the rater's name must say it."""
    return "simulated" in fold(rater) or fold(rater).startswith(("sim-", "sim_"))


def simulated_notes(raters: Iterable[str]) -> list[str]:
    """One note, if any of these raters is simulated."""
    names = joined(filter(is_simulated, raters))
    return [f"The labels of {names} are simulated: no person gave them."] if names else []


def rater_name(rater: str) -> str:
    unmarked = is_simulated(rater) and "simulated" not in fold(rater)
    return f"{rater} (simulated)" if unmarked else rater


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def joined(names: Iterable[str], most: int = 6) -> str:
    """Names as in "a, b and c"."""
    listed = list(names)
    if len(listed) > most:
        listed = [*listed[: most - 1], f"{len(listed) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(listed[:-1]), *listed[-1:]]))


def command(words: str, set_name: str, **options: object) -> str:
    """A command to suggest, quoted so that pasting it into a shell is safe. A list repeats its
    option."""
    arguments = ["judgeops", words, shlex.quote(set_name)]
    for name, value in options.items():
        for part in value if isinstance(value, list) else [value]:
            arguments.append(f"--{name}" if part is True else f"--{name} {shlex.quote(str(part))}")
    return f"`{' '.join(arguments)}`"
