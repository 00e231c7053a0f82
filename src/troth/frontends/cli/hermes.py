"""`troth hermes`."""

import re
import shlex
import sys
from pathlib import Path

import click

from troth.base import limits
from troth.base.errors import UsageError
from troth.base.settings import load_settings
from troth.base.text import plural, required_text
from troth.frontends.cli import asking
from troth.frontends.cli.output import tell
from troth.frontends.cli.serving import claim_stdout
from troth.frontends.cli.view import View


@click.group()
def hermes() -> None:
    """Give Hermes Agent troth's memory and rules.

    Example: troth hermes install
    """


@hermes.command()
@click.option("--bank", metavar="NAME", help="Default: default, or hermes-NAME for a named profile.")
@click.option("--url", metavar="URL", help='A shared troth serve. "" goes back to a troth beside Hermes.')
@click.option("--key", metavar="KEY", envvar="TROTH_SERVER_KEY", show_envvar=True, help="That server's key.")
@click.option(
    "--import/--no-import", "imports", default=None, help="Import what Hermes remembers. Default: ask."
)
def install(bank: str | None, url: str | None, key: str | None, imports: bool | None) -> None:
    """Set the plugin up in the active Hermes profile, or update it.

    Example: HERMES_HOME=~/.hermes/profiles/work troth hermes install --import
    """
    from troth.frontends.hermes.install import Installation, active_home
    from troth.frontends.hermes.plugin.shim.config import KEY_VARIABLE, is_server_url

    if bank is not None:
        required_text(bank, "The bank's name", limits.NAME_CHARS)
    if url and not is_server_url(url):
        raise UsageError("--url must be like http://127.0.0.1:8765, with no password in it.")
    if key and not re.fullmatch(r"[!-~]+", key):
        raise UsageError("--key holds a space or a character that no key has. Paste it again.")
    installation = Installation(active_home())
    replaced = installation.other_provider
    saved = installation.install(load_settings(), bank, url, key)
    where = f"the server at {saved['url']}" if saved.get("url") else "a troth that starts beside it"
    tell(f"Hermes in {installation.home} now uses the bank {saved['bank']} of {where}.")
    if replaced:
        tell(
            f"Hermes has one memory provider at a time, so {replaced} is off until `troth hermes uninstall`.",
            "yellow",
        )
    if saved.get("url") and not key:
        tell(f"The server's key goes in {installation.home / '.env'}, as {KEY_VARIABLE}.")
    _bring_memories(installation.home, saved["bank"], imports, is_here=not saved.get("url"))
    tell("Start a new Hermes session, or restart its gateway. `hermes memory status` checks the set-up.")


@hermes.command()
def uninstall() -> None:
    """Take the plugin out of the active Hermes profile. The memory stays in troth.

    Example: troth hermes uninstall
    """
    from troth.frontends.hermes.install import Installation, active_home

    installation = Installation(active_home())
    provider = installation.uninstall()
    tell(f"Removed troth from {installation.home}." + f" Its provider is {provider} again." * bool(provider))
    if unsent := installation.unsent:
        outbox = installation.home / "troth/outbox"
        tell(
            f"{plural(unsent, 'write')} in {outbox} never reached troth. Installing again delivers them.",
            "yellow",
        )


@hermes.command(hidden=True)
def bridge() -> None:
    """Answer the plugin, on stdin and stdout."""
    output = claim_stdout()
    from troth.frontends.hermes.bridge import run_bridge
    from troth.guests.reception import Reception
    from troth.memory.parts import Parts

    reception = Reception(Parts(load_settings()))
    reception.warm_up()
    run_bridge(reception, asking.login_name(), sys.stdin.buffer, output)
    reception.leave()


def _bring_memories(home: Path, bank: str, imports: bool | None, is_here: bool) -> None:
    from troth.frontends.cli.memory.upkeep import show_import
    from troth.guests.memory import bank_flag
    from troth.memory.api import Memory
    from troth.memory.formats.folders import hermes_files

    files = hermes_files(home)
    command = f"troth memory import {shlex.quote(str(home))}{bank_flag(bank)}"
    if not is_here:
        if files and imports is not False:
            tell(f"To bring what Hermes already remembers, run this for the server's store: {command}")
        return
    if files and imports is None and asking.has_terminal():
        names = ", ".join(file.name for file in files)
        imports = click.confirm(f"Import what Hermes already remembers ({names})?", default=True, err=True)
    with Memory(bank=bank, on_event=View()) as memory:
        if files and imports:
            show_import(memory.import_from(home))
        elif files:
            tell(f"To bring what Hermes already remembers: {command}")
    _fetch_embedder(View())


def _fetch_embedder(view: View) -> None:
    """Now, while there is a terminal to show it on. A short Hermes run would cut the download off."""
    from troth.base.breaker import Unavailable
    from troth.memory.parts import Parts

    try:
        if embedder := Parts(load_settings()).embedder:
            embedder.use(lambda model: None, view)
    except Unavailable as error:
        tell(f"{error} Recall goes on by keywords.", "yellow")
