"""`troth keys`."""

import re
from typing import get_args

import click

from troth.base.times import with_times
from troth.frontends.cli.output import json_option, local_time, print_json, print_table, tell, users_database
from troth.store.keys import Role


@click.group()
def keys() -> None:
    """Keys for `troth serve`.

    Example: troth keys create notes-bot --role agent --bank notes
    """


@keys.command()
@click.argument("name", default="unnamed")
@click.option(
    "--role",
    type=click.Choice(get_args(Role)),
    default="agent",
    show_default=True,
    help="A reader reads, an agent also runs turns, and an owner may do all.",
)
@click.option(
    "--bank", "banks", metavar="NAME", multiple=True, help="Default: all for an owner, else default."
)
@json_option
def create(name: str, role: Role, banks: tuple[str, ...], as_json: bool) -> None:
    """Make a key, and print it. Only its hash is kept.

    Example: troth keys create notes-bot --role agent --bank notes
    """
    from troth.memory.tables import AGENTS_BANK
    from troth.trust.keys import Keys

    if role == "owner" and banks:
        raise click.UsageError(
            "An owner can change the level and the rules, so has every bank. Leave out --bank."
        )
    with users_database() as database:
        key, secret = Keys(database).create(name, role, None if role == "owner" else banks or [AGENTS_BANK])
    if as_json:
        print_json(with_times(key._asdict()) | {"key": secret})
    else:
        click.echo(secret)
        tell(f"It is not shown again. `troth keys revoke {key.id}` ends it.", dim=True)


@keys.command()
@click.option("--url", default="http://127.0.0.1:8765", show_default=True, help="Where you reach the server.")
def link(url: str) -> None:
    """Print a one-time link that signs a browser in to the web console.

    Example: troth keys link --url https://troth.example
    """
    from troth.trust.keys import LINK_MINUTES, Keys

    if not re.fullmatch(r"https?://[^\s/?#@]+/?", url):
        raise click.UsageError("--url takes a scheme, a host and a port, such as http://127.0.0.1:8765.")
    with users_database() as database:
        click.echo(Keys(database).link(url))
    tell(f"It works once, within {LINK_MINUTES} minutes, while `troth serve` runs there.", dim=True)


@keys.command("list")
@json_option
def list_keys(as_json: bool) -> None:
    """List the keys and the signed-in browsers, without their secrets.

    Example: troth keys list --json
    """
    from troth.trust.keys import Keys

    with users_database() as database:
        found = [*Keys(database).every(), *Keys(database).browsers()]
    if as_json:
        print_json([with_times(key._asdict()) for key in found])
    else:
        rows = [
            (key.id, key.name, key.role, ", ".join(key.banks or ["all"]), local_time(key.created_at))
            for key in found
        ]
        print_table(
            ("ID", "NAME", "ROLE", "BANKS", "MADE"), rows, "There are no keys. `troth keys create` makes one."
        )


@keys.command()
@click.argument("id")
def revoke(id: str) -> None:
    """End a key or a browser's sign-in at once, also on a running server.

    Example: troth keys revoke k1a2b3c4d5e6f
    """
    from troth.trust.keys import Keys

    with users_database() as database:
        Keys(database).revoke(id)
    tell(f"Revoked {id}.")
