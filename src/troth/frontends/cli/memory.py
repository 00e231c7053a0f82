"""`troth memory`."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import click
import msgspec

from troth.base import limits
from troth.base.text import one_line
from troth.frontends.cli.output import json_option, print_json, print_table, printable, tell
from troth.memory.api import Memory
from troth.memory.items import KINDS, Item

_BANK = "troth.bank"


def _note_bank(context: click.Context, option: click.Parameter, name: str | None) -> None:
    if name is not None:
        context.meta[_BANK] = name


# Accepted before or after the subcommand.
_bank_option = click.option(
    "--bank", metavar="NAME", expose_value=False, callback=_note_bank, help="The bank. Default: default."
)


def _with_memory(command: Callable[..., None]) -> Callable[..., None]:
    @_bank_option
    @wraps(command)
    def opened(**arguments: Any) -> None:
        with Memory(bank=click.get_current_context().meta.get(_BANK, "default")) as bank:
            command(bank, **arguments)

    return opened


@click.group()
@_bank_option
def memory() -> None:
    """See and correct what troth remembers.

    Example: troth memory add "Write dates as 2026-12-25" --kind rule
    """


@memory.command()
@click.argument("text")
@click.option("--kind", type=click.Choice(KINDS), default="fact", show_default=True)
@json_option
@_with_memory
def add(bank: Memory, text: str, kind: str, as_json: bool) -> None:
    """Add a confirmed memory, and print its id."""
    item = bank.remember(text, kind=kind, confirmed=True)
    if as_json:
        print_json(item)
    else:
        click.echo(item.id)


@memory.command()
@click.argument("query")
@click.option(
    "-k", type=click.IntRange(1, limits.RECALL_HITS), default=10, show_default=True, help="Most hits."
)
@json_option
@_with_memory
def search(bank: Memory, query: str, k: int, as_json: bool) -> None:
    """Search memories and past conversations."""
    _print_items(bank.recall(query, k), as_json, "Nothing matches.")


@memory.command("list")
@json_option
@_with_memory
def list_memories(bank: Memory, as_json: bool) -> None:
    """List the memories."""
    _print_items(bank.memories(), as_json, "There are no memories yet.")


@memory.command()
@json_option
@_with_memory
def review(bank: Memory, as_json: bool) -> None:
    """List the memories that you have neither confirmed nor rejected."""
    _print_items(bank.memories(status="pending"), as_json, "There is nothing to review.")


@memory.command()
@click.argument("id")
@json_option
@_with_memory
def show(bank: Memory, id: str, as_json: bool) -> None:
    """Show one memory or episode in full."""
    item = bank.get(id)
    if as_json:
        print_json(item)
        return
    for name, value in msgspec.to_builtins(item).items():
        if value is not None:
            click.echo(printable(f"{name + ':':9}{value}"))


@memory.command()
@click.argument("id")
@_with_memory
def confirm(bank: Memory, id: str) -> None:
    """Vouch for a memory, which makes it an instruction."""
    tell(f"Confirmed: {one_line(bank.confirm(id).text, 100)}")


@memory.command()
@click.argument("id")
@_with_memory
def reject(bank: Memory, id: str) -> None:
    """Stop recalling a memory. Confirming it brings it back."""
    tell(f"Rejected: {one_line(bank.reject(id).text, 100)}")


@memory.command()
@click.argument("id")
@_with_memory
def forget(bank: Memory, id: str) -> None:
    """Erase a memory for good."""
    bank.forget(id)
    tell(f"Erased {id}.")


def _print_items(items: Sequence[Item], as_json: bool, when_empty: str) -> None:
    if as_json:
        print_json(items)
    else:
        rows = [(item.id, item.kind, item.status, item.use, one_line(item.text, 100)) for item in items]
        print_table(("ID", "KIND", "STATUS", "USE", "TEXT"), rows, when_empty)
