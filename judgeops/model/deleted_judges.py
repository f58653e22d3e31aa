"""What a set keeps of a deleted judge.

Someone may have chosen the items to label by its verdicts. The labels' weights then need those
verdicts, or every other judge's figures would be biased.
"""

import base64
import zlib

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from judgeops.model.definition import JudgeRole
from judgeops.model.verdicts import MISSING

DELETED_JUDGES = "deleted_judges"
"""Their table in a set's history."""


class DeletedJudge(BaseModel, frozen=True):
    """`judge` is its first name, and `configurations` are the hashes of the settings that gave
    verdicts. By criterion, `verdicts` holds the packed codes of the versions that decided weights.
    """

    judge: str
    role: JudgeRole
    configurations: list[str]
    verdicts: dict[str, list[str]]

    def columns(self, criterion: str, size: int) -> list[NDArray[np.int8]]:
        """A code for each of the first `size` items."""
        columns = []
        for text in self.verdicts.get(criterion, ()):
            packed = zlib.decompressobj().decompress(base64.b64decode(text), size)
            codes = np.frombuffer(packed, dtype=np.int8)[:size]
            columns.append(np.pad(codes, (0, size - len(codes)), constant_values=MISSING))
        return columns


def packed_codes(codes: NDArray[np.int8]) -> str:
    return base64.b64encode(zlib.compress(codes.tobytes())).decode()
