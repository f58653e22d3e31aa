"""Take an answer out of the punctuation or markup around it, where it has exactly one reading."""

import re
from collections.abc import Iterable

from judgeops.files.table.cells import FULL_WIDTH, MISSING_MARKS
from judgeops.model.scales import Binary

_PLAIN = re.compile(r"[\w.]*[^\W_]", re.ASCII)
_WRAPPERS = re.compile(
    r"(\*{1,3}|_{1,2}|`{1,3}|[\"'])(?P<a>.+)\1|\[(?P<b>[^,]+)\]|\((?P<c>\D+)\)|[“‘«](?P<d>.+)[”’»]"
    r"|\\boxed\{(?P<e>.+)\}|(?P<f>.*[^.!])[.!。]"
    r"|<(?P<tag>answer|verdict|score|rating|grade|label|result|b|strong)>(?P<g>.+)</(?P=tag)>"
    r"|(?:#+ )?\**(?:final |overall )?(?:answer|verdict|score|rating|grade|label|result|judge?ment)"
    r"\** ?[:=](?:\*\*(?= ))?(?P<h>.+)",
    re.IGNORECASE,
)
_MARKED = re.compile(r"\[\[([^\[\]]{1,20})\]\]")
_VERDICT_LINE = re.compile(
    r"^[#* ]*(?:final |overall )?(?:verdict|score|rating|grade)\** ?:.*",
    re.IGNORECASE | re.MULTILINE,
)
_REASON_LINE = re.compile(r"\s*[#* ]*(reason(ing)?|explanation|rationale)\** ?:", re.IGNORECASE)
_FRACTION = re.compile(r"(\d+(?:\.\d+)?) ?(?:/|out of) ?(\d{1,3})")
_SIGNS = dict.fromkeys("✅✔✓☑👍", "yes") | dict.fromkeys("❌✖✗✘👎", "no")
_EMOJI_STYLES = dict.fromkeys([0xFE0E, 0xFE0F, *range(0x1F3FB, 0x1F400)])
_PLAIN_FORMS: dict[int, int | None] = {**FULL_WIDTH, **_EMOJI_STYLES}
_SENTENCE = re.compile(
    r"\**(?P<answer>yes|no|pass|fail|(?:true|false|correct|incorrect)(?!\**:))\**"
    r"(?:[,.:;!]\**| [-–—]) (?P<rest>[^\W\d]\S*(?: \S+){2,})",
    re.IGNORECASE,
)
_HEDGE = re.compile(
    r"(with|if|unless|only|maybe|perhaps|probably|mostly|not (sure|applicable))\b"
    r"|.*\b(but|however|although|though|except|partly|partially|wait|actually|unsure)\b",
    re.IGNORECASE,
)
_ANOTHER_ANSWER = re.compile(
    r"(?<!not )(?<!n't )\b(pass|fail|correct|incorrect)(?:e?s|ed)?\b"
    r"|\b(yes|no|true|false)\b(?! ?\w)",
    re.IGNORECASE,
)
_DENIED_ANSWER = re.compile(r"(?:not|n't) (pass|fail|correct|incorrect)\b", re.IGNORECASE)
_LONGEST_WRAPPED = 200


def bare_answer(text: str, out_of: float | None = None) -> str:
    """The answer in a text, or else the text. `4/5` is 4 only if ratings are `out_of` 5.

    >>> [bare_answer(it) for it in ("**PASS**", "Score: [[4]]", "No, it cites no source.", "👍")]
    ['PASS', '4', 'No', 'yes']
    >>> [bare_answer(it) for it in ("not correct", "Yes, but only in part", "~~pass~~", "4/5")]
    ['not correct', 'Yes, but only in part', '~~pass~~', '4/5']
    """
    if (_PLAIN.fullmatch(text) and text[0] != "_") or text.casefold() in MISSING_MARKS:
        return text
    answer = " ".join(text.translate(_PLAIN_FORMS).split())
    if len(marked := set(_MARKED.findall(answer))) > 1:
        return text
    answer = _unwrapped(marked.pop().strip() if marked else _verdict_line(text) or answer)
    if (fraction := _FRACTION.fullmatch(answer)) and float(fraction[1]) <= int(fraction[2]):
        return fraction[1] if int(fraction[2]) == out_of else answer
    if sign := _SIGNS.get(answer[:1]):
        word = _unwrapped(answer[1:].strip()) or sign
        return word if _meaning(word) == _meaning(sign) else text
    if sentence := _SENTENCE.fullmatch(answer):
        return sentence["answer"] if _stands(sentence["answer"], sentence["rest"]) else text
    return answer if 0 < len(answer.split()) <= 3 else text


def denominator(texts: Iterable[str]) -> int | None:
    """The 5 of `4/5`, if all fractions among the texts share it."""
    fractions = (_FRACTION.fullmatch(bare_answer(t)) for t in texts if "/" in t or "out of" in t)
    tops = {int(fraction[2]) for fraction in fractions if fraction}
    return max(tops) if len(tops) == 1 and max(tops) > 1 else None


def _verdict_line(text: str) -> str:
    """The one line such as `Verdict: FAIL`, if it ends the text or only its reason follows."""
    lines = list(_VERDICT_LINE.finditer(text)) if "\n" in text else []
    if len(lines) != 1:
        return ""
    rest = text[lines[0].end() :]
    return " ".join(lines[0][0].split()) if not rest.strip() or _REASON_LINE.match(rest) else ""


def _unwrapped(text: str) -> str:
    while len(text) <= _LONGEST_WRAPPED and (match := _WRAPPERS.fullmatch(text)):
        text = next(filter(None, match.group(*"abcdefgh"))).strip()
    return text


def _stands(answer: str, reason: str) -> bool:
    """Whether the reason after an answer neither hedges it nor gives the opposite one."""
    said = {_meaning(one or other) for one, other in _ANOTHER_ANSWER.findall(reason)}
    denied = set(map(_meaning, _DENIED_ANSWER.findall(reason)))
    meant = _meaning(answer)
    return not _HEDGE.match(reason) and said <= {meant} and meant not in denied


def _meaning(word: str) -> str | None:
    return Binary.spellings.get(word.casefold())
