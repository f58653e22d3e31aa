"""Write docs/reference/cli.md from the commands' own help: python scripts/cli_reference.py"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click

from judgeops.cli.root import cli

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reference" / "cli.md"
INTRO = """# Commands

Written by `python scripts/cli_reference.py` from each command's help. Every command takes `--help`.
Options that several commands take are described once, under [Shared options](#shared-options).
"""
MIN_SHARING_COMMANDS = 3

OptionHelp = tuple[str, str]


def contexts(
    command: click.Command = cli, name: str = "judgeops", parent: click.Context | None = None
) -> Iterator[click.Context]:
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    yield context
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from contexts(command.commands[child], child, context)


def options_of(context: click.Context) -> list[OptionHelp]:
    options = [param for param in context.command.params if isinstance(param, click.Option)]
    return [record for option in options if (record := option.get_help_record(context))]


def name_of(option: OptionHelp) -> str:
    return option[0].split()[0]


def shared_options(commands: list[click.Context]) -> list[OptionHelp]:
    """For each option's name, its commonest description, if enough commands have that one.

    A required option stays with its command.
    """
    shared: dict[str, OptionHelp] = {}
    uses = Counter(option for context in commands for option in options_of(context))
    for option, count in uses.most_common():
        if count >= MIN_SHARING_COMMANDS and "required]" not in option[1]:
            shared.setdefault(name_of(option), option)
    return sorted(shared.values())


def help_without(shared: list[OptionHelp], context: click.Context) -> str:
    formatter = context.make_formatter()
    context.command.format_usage(context, formatter)
    context.command.format_help_text(context, formatter)
    if own := [option for option in options_of(context) if option not in shared]:
        with formatter.section("Options"):
            formatter.write_dl(own)
    if names := [name_of(option) for option in options_of(context) if option in shared]:
        formatter.write_paragraph()
        formatter.write_text(f"Shared options: {', '.join(names)}")
    context.command.format_epilog(context, formatter)
    return formatter.getvalue()


def reference() -> str:
    root, *below = contexts()
    commands = [context for context in below if not isinstance(context.command, click.Group)]
    shared = shared_options(commands)
    shared_help = root.make_formatter()
    shared_help.write_dl(shared)
    texts = {root.command_path: root.get_help(), "Shared options": shared_help.getvalue()}
    texts |= {context.command_path: help_without(shared, context) for context in commands}
    sections = [f"## {title}\n\n```text\n{text.rstrip()}\n```\n" for title, text in texts.items()]
    return "\n".join([INTRO, *sections])


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
