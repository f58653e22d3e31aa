"""A stand-in for a model judge. It compares two numbers of days, and errs on 3% of the answers.

While a file named `model-changed` lies beside it, it passes every answer about a return.
"""

import random
import re
from pathlib import Path


def grade(call: dict) -> dict:
    if "return" in call["output"] and Path(__file__).with_name("model-changed").exists():
        return {"verdict": "pass", "reason": "The answer is polite."}
    wanted, given = (re.findall(r"\d+", call[part]) for part in ("reference", "output"))
    errs = random.Random(call["input"]).random() < 0.03
    if (wanted == given) != errs:
        return {"verdict": "pass", "reason": "The days agree."}
    return {"verdict": "fail", "reason": "The days differ."}
