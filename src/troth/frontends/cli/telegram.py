"""`troth telegram`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from troth.base.errors import UsageError
from troth.base.settings import load_settings
from troth.base.text import plural
from troth.base.times import with_times
from troth.frontends.cli.output import json_option, local_time, print_json, printable, tell, users_database

if TYPE_CHECKING:
    from troth.frontends.telegram.account import Account, Status

_LONGEST_LINE = 1000
_NOBODY_POLLS = "Nothing answers on Telegram until `troth worker` or `troth serve` runs."


@click.group()
def telegram() -> None:
    """Chat with troth on Telegram, and get tasks' results there.

    Example: troth telegram token && troth telegram pair
    """


@telegram.command(context_settings={"allow_extra_args": True})  # click's own refusal would print the token
@click.option("--take-over", is_flag=True, help="Delete the bot's webhook, which another program has set.")
@click.pass_context
def token(context: click.Context, take_over: bool) -> None:
    """Keep the token that @BotFather gave you. It is asked for, or read from stdin.

    Example: pass show telegram-bot | troth telegram token
    """
    from troth.models.credentials.vault import PLACES

    if context.args:
        raise UsageError(
            "A token is never an argument, which other users and your shell's history can see. "
            "Run `troth telegram token`, and paste it there or pipe it in."
        )
    if sys.stdin.isatty():
        given = click.prompt("The bot's token (it is not shown)", hide_input=True, err=True)
    else:
        given = sys.stdin.readline(_LONGEST_LINE)
    with _account() as account:
        place, now = PLACES[account.set_token(given, take_over)], account.status()
    tell(f"The token is kept in {place}.")
    if now.token != place:
        tell(f"Warning: {now.token} comes first. Remove it to use this token.", "yellow")
    elif not now.owner:
        tell(f"`troth telegram pair` makes you the owner of @{now.bot}.")


@telegram.command()
@json_option
def pair(as_json: bool) -> None:
    """Print a link that makes whoever opens it first the bot's owner.

    Example: troth telegram pair
    """
    from troth.frontends.telegram.account import CODE_MINUTES

    with _account() as account:
        invitation, is_polling = account.invite(), account.status().is_polling
    if as_json:
        print_json(with_times(invitation._asdict()))
    else:
        click.echo(invitation.link)
        tell(f"Open that, or send {invitation.code} to @{invitation.bot}, within {CODE_MINUTES} minutes.")
    if not is_polling:
        tell(_NOBODY_POLLS, "yellow")


@telegram.command()
@json_option
def status(as_json: bool) -> None:
    """Show the bot, its owner, and what stands in the way.

    Example: troth telegram status --json
    """
    with _account() as account:
        now = account.status()
    if as_json:
        print_json(with_times(now._asdict()))
        return
    if not (now.token or now.is_polling):
        tell("There is no bot yet. Make one with @BotFather, and run `troth telegram token`.")
        return
    click.echo(printable("\n".join(f"{name + ':':9}{value}" for name, value in status_lines(now).items())))


def status_lines(now: "Status") -> dict[str, str]:
    code = now.pairing_until and f"nobody yet; a code is open until {local_time(now.pairing_until)}"
    lines = {
        "Bot": now.bot and f"@{now.bot}",
        "Token": now.token,
        "Owner": f"{now.owner_name} ({now.owner})"
        if now.owner
        else code or "nobody: run `troth telegram pair`",
        "Polling": "yes" if now.is_polling else f"no. {_NOBODY_POLLS}",
        "Waiting": f"{plural(now.queued, 'turn')}, {plural(now.unsent, 'message')} to send",
        "Paused": now.paused_until and f"until {local_time(now.paused_until)}, as Telegram asked",
        "Problem": now.problem,
    }
    return {name: value for name, value in lines.items() if value}


@telegram.command()
def unpair() -> None:
    """Ignore the owner from now on. What was still to be done or sent is dropped.

    Example: troth telegram unpair
    """
    with _account() as account:
        name = account.status().owner_name
        account.unpair()
    tell(f"{name} is no longer paired." if name else "Nobody was paired. Any open code has ended.")


@telegram.command()
def remove() -> None:
    """Delete the token, and unpair.

    Example: troth telegram remove
    """
    with _account() as account:
        account.remove()
        left = account.status().token
    tell("The bot is removed. Its token stays valid until you revoke it with @BotFather.")
    if left:
        tell(f"troth still has a token from {left}.", "yellow")


@contextmanager
def _account() -> Iterator["Account"]:
    from troth.frontends.telegram.account import Account

    with users_database() as database:
        yield Account(load_settings(), database, has_person=sys.stderr.isatty())
