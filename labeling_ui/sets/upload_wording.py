"""An import's messages, with the upload page's controls in place of command-line options."""

import re

from judgeops.remedies import Remedy
from labeling_ui.controls import name_options
from labeling_ui.sets.upload_form import LABELS, LACKS

_SCALE_OPTION = re.compile(r"--(range|pass-mark|passing|checks none)\b")


def asked(remedy: Remedy) -> str:
    """A remedy in a sentence that names its controls."""
    labels = (
        (LABELS | LACKS if value == "none" else LABELS).get(name, name)
        for name, value in remedy.options.items()
    )
    return f"{remedy.when}: use {' and '.join(f'“{label}”' for label in labels)}."


def once_stored(note: str) -> str:
    """A note without its advice on options that only a new set takes."""
    sentences = re.split(r"(?<=\.) (?=[A-Z])", note)
    kept = [sentence for sentence in sentences if not _SCALE_OPTION.search(sentence)]
    if re.search(r"--(passing|range)\b", note):
        kept.append("On the Rubric tab, a lead can say which answers are good.")
    return name_options(" ".join(kept))
