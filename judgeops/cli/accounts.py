"""`judgeops invite`, `people` and `token`."""

import click

from judgeops.access import OPERATOR, ROLES, Role
from judgeops.cli.root import cli, json_option, open_workspace, print_json, say


@cli.command()
@click.argument("name")
@click.option("--role", type=click.Choice(ROLES), help="Required for a new person.")
@click.option("--days", type=float, default=7, show_default=True, help="How long the link lasts.")
@json_option
def invite(name: str, role: Role | None, days: float, as_json: bool) -> None:
    """Print a single-use sign-in link. It replaces the person's unused one, and keeps their role.

    \b
    Example:
      judgeops invite rater-1 --role rater
    """
    from judgeops.accounts import people

    invitation = people.invite(open_workspace(), OPERATOR, name, role, days)
    if as_json:
        print_json(invitation)
        return
    say(
        f"This link signs in {invitation.name} as a {invitation.role}, once, "
        f"until {invitation.expires:%Y-%m-%d %H:%M} UTC:",
        err=True,
    )
    say(invitation.url)


@cli.group("people")
def people_group() -> None:
    """List people, change their roles and disable them."""


@people_group.command("list")
@json_option
def list_people(as_json: bool) -> None:
    """List everyone who has been invited.

    \b
    Example:
      judgeops people list
    """
    from judgeops.accounts import people

    everyone = people.list_people(open_workspace(), OPERATOR)
    if as_json:
        print_json(everyone)
        return
    for person in everyone.people:
        say(f"{person.role:<10} {person.name}{' (disabled)' if person.disabled else ''}")
    if not everyone.people:
        say("Nobody yet. Add someone with `judgeops invite`.")


@people_group.command("change")
@click.argument("name")
@click.option("--role", type=click.Choice(ROLES), help="Their new role.")
@click.option(
    "--disable/--enable",
    default=None,
    help="Disabling ends their sessions, links and tokens, and keeps their labels.",
)
def change_person(name: str, role: Role | None, disable: bool | None) -> None:
    """Change a person's role, or disable or enable them.

    \b
    Example:
      judgeops people change rater-1 --disable
    """
    from judgeops.accounts import people

    if role is None and disable is None:
        raise click.UsageError("Give --role, --disable or --enable.")
    people.change_person(open_workspace(), OPERATOR, name, role=role, disabled=disable)
    say(f"Changed {name}.")


@cli.group()
def token() -> None:
    """Create, list and revoke API tokens."""


@token.command("create")
@click.argument("name")
@click.option("--role", type=click.Choice(ROLES), help="Required for a new name.")
@click.option("--label", default="", help="What the token is for.")
@json_option
def create_token(name: str, role: Role | None, label: str, as_json: bool) -> None:
    """Print a new API token, which acts as NAME. It is shown only once.

    \b
    Example:
      judgeops token create ci --role developer
    """
    from judgeops.accounts import people

    created = people.create_token(open_workspace(), OPERATOR, name, role, label)
    if as_json:
        print_json(created)
        return
    say(f"Token {created.id} acts as {created.name}, a {created.role}:", err=True)
    say(created.token)


@token.command("list")
@json_option
def list_tokens(as_json: bool) -> None:
    """List the API tokens by id.

    \b
    Example:
      judgeops token list
    """
    from judgeops.accounts import people

    listing = people.list_tokens(open_workspace(), OPERATOR)
    if as_json:
        print_json(listing)
        return
    for entry in listing.tokens:
        say(f"{entry.id}  {entry.created:%Y-%m-%d}  {entry.role:<10} {entry.name}  {entry.label}")
    if not listing.tokens:
        say("No tokens yet. Add one with `judgeops token create`.")


@token.command("revoke")
@click.argument("token_id", metavar="ID")
def revoke_token(token_id: str) -> None:
    """Revoke an API token at once. `judgeops token list` shows the ids.

    \b
    Example:
      judgeops token revoke 3f9c2a7b41d0
    """
    from judgeops.accounts import people

    people.revoke_token(open_workspace(), OPERATOR, token_id)
    say(f"Revoked {token_id}.")
