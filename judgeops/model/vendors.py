"""Model families, for telling when a judge grades a model of its own family."""

import re

from judgeops.model.definition import Judge
from judgeops.model.identity import fold

_FAMILIES = {
    "gpt": r"(?<!cerebras.)(chat|instruct)?gpt(?!.?(j\b|neo|4all))"
    r"|o[134](?![a-z0-9])|davinci|codex",
    "claude": r"claude|opus|sonnet|haiku",
    "gemini": r"gemini|gemma|palm",
    "llama": r"(code|tiny)?llama(?!.?cpp)",
    "mistral": r"(mi[sx]|minis|code?s|magis|devs|pix)tral",
    "qwen": r"qwen|qwq",
    "deepseek": r"deepseek",
    "grok": r"grok",
    "phi": r"phi(?![a-z])",
    "command": r"command-[ar](?![a-z])",
    "t5": r"flan|t5(?![0-9])",
    "smollm": r"smollm",
    "glm": r"(chat)?glm",
    "kimi": r"kimi",
}


def model_family(name: str) -> str | None:
    """The family that a model's or a system's name points to, such as "gpt" for "gpt-4o-mini"."""
    starts = {
        family: match.start()
        for family, pattern in _FAMILIES.items()
        if (match := re.search(f"(?<![a-z0-9])(?:{pattern})", fold(name)))
    }
    return min(starts, key=starts.__getitem__, default=None)


def judge_family(name: str, judge: Judge) -> str | None:
    """The family that the set states, else the one of the judge's model or name."""
    if judge.model_family:
        return model_family(judge.model_family) or fold(judge.model_family)
    return model_family(judge.model or "") or model_family(name)


def same_family(name: str, judge: Judge, system: str) -> bool:
    """Whether the judge called `name` comes from the same family as the graded `system`."""
    if fold(judge.model or name) == fold(system):
        return True
    family = judge_family(name, judge)
    if family is None:
        return False
    named = re.search(f"(?<![a-z0-9]){re.escape(family)}(?![a-z])", fold(system))
    return family == model_family(system) or (family not in _FAMILIES and bool(named))
