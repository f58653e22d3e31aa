"""The `judgeops` command. Each module adds its commands to `root.cli`.

Command modules import the product inside their functions, so that `--help` answers at once. This
one imports no dependency, so that a broken installation exits as a crash and not with an answer.
"""

import gc
import sys
import traceback
from contextlib import suppress
from typing import NoReturn

EXIT_STATUS = {
    "fit": 0,
    "ship": 0,
    "unfit": 1,
    "hold": 1,
    "error": 2,
    "undecided": 3,
    "stale": 4,
    "drifted": 4,
    "crashed": 70,  # EX_SOFTWARE in sysexits.h
    "interrupted": 130,  # what a shell reports for SIGINT
    "broken_pipe": 141,  # and for SIGPIPE
}


def main() -> None:
    # At Python's default of 700, collecting garbage takes half the time of a large import.
    gc.set_threshold(50_000)
    try:
        from judgeops.cli.root import cli

        cli(prog_name="judgeops")
    except Exception:
        crash()


def crash() -> NoReturn:
    """Report the exception being handled, and exit. Python's own status, 1, would mean unfit."""
    with suppress(Exception):  # there may be no memory left, or nowhere to write
        traceback.print_exc()
        sys.stderr.write("judgeops crashed, and gave no answer.\n")
    sys.exit(EXIT_STATUS["crashed"])
