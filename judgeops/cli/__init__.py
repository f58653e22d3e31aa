"""The `judgeops` command. Each module adds its commands to `root.cli`.

Command modules import the product inside their functions, so that `--help` answers at once.
"""

import importlib
import pkgutil

from judgeops.cli.root import cli

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")


def main() -> None:
    cli(prog_name="judgeops")
