"""The fields that tell two items with the same text apart."""

import re
from functools import lru_cache

_ATTEMPT_FIELD = re.compile(
    r"(system|model|variant|run)(a|b|id|name|version)?|trial|attempt|epoch|criterion"
)


@lru_cache(maxsize=1024)
def names_attempt(field: str) -> bool:
    """Whether a field says who gave an output, in which attempt, or what it is graded on."""
    return bool(_ATTEMPT_FIELD.fullmatch(re.sub(r"[\s_-]", "", field.casefold())))
