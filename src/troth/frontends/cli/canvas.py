"""`troth canvas`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from troth.base.errors import UsageError
from troth.base.files import write_atomically
from troth.base.settings import load_settings
from troth.base.text import one_line
from troth.base.times import with_times
from troth.frontends.cli.output import (
    json_option,
    local_time,
    print_json,
    print_table,
    printable,
    tell,
    users_database,
)

if TYPE_CHECKING:
    from troth.canvases.shelf import Shelf

_version_option = click.option("--version", type=click.IntRange(1, 2**53), help="Default: the newest.")


@click.group()
def canvas() -> None:
    """Sheets, docs and drafts that you and the agent edit together, in the web console.

    Example: troth canvas import budget.xlsx
    """


@canvas.command("list")
@click.option("--bank", help="Default: all.")
@click.option("--session", help="Only those that this session made or read.")
@click.option("--limit", type=click.IntRange(1, 10**6), default=100, show_default=True, help="Most rows.")
@json_option
def list_canvases(bank: str | None, session: str | None, limit: int, as_json: bool) -> None:
    """List them, by their last change.

    Example: troth canvas list --limit 10
    """
    with _shelf(bank) as shelf:
        rows = shelf.newest(limit, session=session)
    if as_json:
        print_json(
            [
                {name: value for name, value in with_times(row._asdict()).items() if name != "origin"}
                for row in rows
            ]
        )
        return
    table = [
        (row.id, row.kind, row.version, local_time(row.updated_at), one_line(row.title, 60)) for row in rows
    ]
    print_table(
        ("ID", "KIND", "VERSION", "CHANGED", "TITLE"), table, "There is no canvas. Ask the agent for one."
    )


@canvas.command()
@click.argument("id")
@_version_option
def show(id: str, version: int | None) -> None:
    """Print one as text.

    Example: troth canvas show c1a2b3c4d5e6f --version 2
    """
    from troth.canvases.views import text_view

    with _shelf() as shelf:
        click.echo(printable(text_view(shelf.get(id, version))[0]))


@canvas.command()
@click.argument("id")
@json_option
def history(id: str, as_json: bool) -> None:
    """List its versions: who changed what, and when.

    Example: troth canvas history c1a2b3c4d5e6f
    """
    with _shelf() as shelf:
        rows = shelf.versions(id, 10**6)
    if as_json:
        print_json([with_times(row._asdict()) for row in rows])
        return
    table = [(row.version, local_time(row.at), f"{row.author} {row.name}", row.summary) for row in rows]
    print_table(("VERSION", "WHEN", "BY", "WHAT"), table, "No version is kept.")


@canvas.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--sheet", help="Of a workbook. Default: the first.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark in a CSV file.")
@click.option("--bank", default="default", show_default=True, help="The bank to keep it in.")
def import_file(file: Path, sheet: str | None, decimal: str | None, bank: str) -> None:
    """Make a canvas of an .xlsx, .csv or .md file, and print its id.

    Example: troth canvas import budget.xlsx --sheet Costs
    """
    from troth.base import limits
    from troth.canvases.canvas import Editor
    from troth.canvases.files import imported

    with file.open("rb") as stream:
        kind, title, parts, notes = imported(
            file.name, stream.read(limits.CANVAS_FILE_BYTES + 1), sheet, decimal
        )
    with _shelf() as shelf:
        click.echo(shelf.create(kind, title, parts, Editor("user", origin="other"), bank).id)
    for note in notes:
        tell(note, "yellow")


@canvas.command()
@click.argument("id")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@_version_option
@click.option("--force", is_flag=True, help="Replace the file.")
def export(id: str, file: Path, version: int | None, force: bool) -> None:
    """Save one as .xlsx, .csv, .docx, .md, .eml or .txt, by FILE's ending.

    Example: troth canvas export c1a2b3c4d5e6f budget.csv
    """
    from troth.canvases.files import exported

    if file.exists() and not force:
        raise UsageError(f"{file} exists. Give another name, or --force.")
    if not file.parent.is_dir():
        raise UsageError(f"There is no folder {file.parent}. Make it first.")
    with _shelf() as shelf:
        write_atomically(file, exported(shelf.get(id, version), file.suffix, load_settings()))
    tell(f"Saved {file}.")


@canvas.command()
@click.argument("id")
def delete(id: str) -> None:
    """Delete one, with all its versions.

    Example: troth canvas delete c1a2b3c4d5e6f
    """
    with _shelf() as shelf:
        shelf.delete(id)
    tell(f"Deleted {id}.")


@canvas.command("smtp-password")
@click.option("--remove", is_flag=True, help="Remove the one that is kept.")
def smtp_password(remove: bool) -> None:
    """Keep the mail server's password. It is asked for, or read from a pipe.

    Example: pass show mail | troth canvas smtp-password
    """
    from troth.canvases.mail.account import IN_VAULT, account_in
    from troth.models.credentials.vault import PLACES, Vault

    settings = load_settings()
    vault = Vault(settings.home, has_person=sys.stdin.isatty())
    if remove:
        vault.delete(IN_VAULT)
        tell("No password is kept now.")
        return
    if not (account := account_in(settings)).user:
        raise UsageError(f"First put smtp_user in {settings.config_file}.")
    if sys.stdin.isatty():
        password = click.prompt(f"Password of {account.address}", hide_input=True, err=True)
    elif not (password := sys.stdin.readline(4096).rstrip("\r\n")):
        raise UsageError("No password came. Pipe it in, or run this on a terminal.")
    vault.write(IN_VAULT, account.address, password, place := vault.next_place())
    tell(f"Kept in {PLACES[place]}.")


@contextmanager
def _shelf(bank: str | None = None) -> Iterator["Shelf"]:
    from troth.canvases.shelf import Shelf

    with users_database() as database:
        yield Shelf(database, [bank] if bank else None)
