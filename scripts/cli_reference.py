"""Write docs/reference/cli.md from the commands' own help: python scripts/cli_reference.py"""

from collections.abc import Iterator
from pathlib import Path

import click

from judgeops.cli.root import cli

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reference" / "cli.md"


def contexts(
    command: click.Command = cli, name: str = "judgeops", parent: click.Context | None = None
) -> Iterator[click.Context]:
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    yield context
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from contexts(command.commands[child], child, context)


def reference() -> str:
    sections = [
        f"## {context.command_path}\n\n```text\n{context.get_help()}\n```\n"
        for context in contexts()
        if context.parent is None or not isinstance(context.command, click.Group)
    ]
    intro = "# Commands\n\nWritten by `python scripts/cli_reference.py` from each command's help.\n"
    return "\n".join([intro, *sections])


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
