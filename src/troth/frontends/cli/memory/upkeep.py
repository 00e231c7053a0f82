"""Moving memory in and out, and keeping it in order."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from troth.base.errors import TrothError, UsageError
from troth.base.files import write_atomically
from troth.base.text import plural
from troth.frontends.cli.memory.shared import keeping_privacy, with_memory
from troth.frontends.cli.output import json_option, print_json, printable, tell
from troth.memory.items import FORMATS

if TYPE_CHECKING:
    from troth.memory.api import Memory
    from troth.memory.bank import Status
    from troth.memory.importing import ImportReport

_HERMES_ROOM = {"memory.md": 2_200, "user.md": 1_375}


@click.command("import")
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--confirm", is_flag=True, help="Vouch for its memories, which makes them instructions.")
@click.option("--extract", is_flag=True, help="Also extract facts from its conversations.")
@click.option("--dayfirst/--monthfirst", default=None, help="How to read a date such as 01/02/2026.")
@json_option
@keeping_privacy
@with_memory
def import_memories(
    memory: "Memory", path: Path, confirm: bool, extract: bool, dayfirst: bool | None, as_json: bool
) -> None:
    """Import notes, documents, conversations or another agent's memory. Importing again updates.

    Example: troth memory import ~/Obsidian/Work
    """
    report = memory.import_from(path, confirm=confirm, extract=extract, dayfirst=dayfirst)
    show_import(report)
    if as_json:
        print_json(report)
    if report.problems and not (report.added or report.updated or report.unchanged):
        raise TrothError("Nothing could be imported. Correct what is named above.")


def show_import(report: "ImportReport") -> None:
    for problem in report.problems:
        tell(f"Left out: {problem}", "yellow")
    counts = {name: getattr(report, name) for name in ("added", "updated", "unchanged", "removed")}
    counts["left out"] = len(report.problems)
    tell(", ".join(f"{count:,} {name}" for name, count in counts.items() if count or name == "added") + ".")
    if report.unconfirmed:
        tell(f"{report.unconfirmed:,} had been confirmed, and came in as evidence. --confirm restores that.")


@click.command()
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--format", type=click.Choice(FORMATS, case_sensitive=False), help="Default: by FILE's name, else jsonl."
)
@with_memory
def export(memory: "Memory", file: Path | None, format: str | None) -> None:
    """Write the bank to stdout or a new FILE: all of it as JSONL, or as MEMORY.md or USER.md.

    Example: troth memory export backup.jsonl
    """
    name = file.name.lower() if file else ""
    format = format or (name if name in FORMATS else "jsonl")
    if file and file.exists():
        raise UsageError(f"{file} exists. Give a new name, or move it away.")
    size, pieces = 0, []
    for piece in memory.export(format):
        size += len(piece)
        pieces.append(piece.encode()) if file else sys.stdout.buffer.write(piece.encode())
    if file:
        write_atomically(file, b"".join(pieces), mode=0o600)
        tell(f"Wrote {file}.")
    if size > _HERMES_ROOM.get(format, size):
        tell(
            f"That is {size:,} characters; Hermes allows {_HERMES_ROOM[format]:,}. The most certain "
            "come first."
        )


@click.command()
@json_option
@with_memory
def status(memory: "Memory", as_json: bool) -> None:
    """Show what the bank holds, and work that waits or has failed.

    Example: troth memory status --bank notes
    """
    _print_status(memory.status(), as_json)


@click.command()
@json_option
@with_memory
def consolidate(memory: "Memory", as_json: bool) -> None:
    """Do the idle work now: extraction, links, lessons and procedures. Tries failed jobs again.

    Example: troth memory consolidate
    """
    _print_status(done := memory.consolidate(), as_json)
    if done.failed_jobs:
        raise TrothError(
            f"{plural(len(done.failed_jobs), 'job')} failed. Nothing is lost: mend the cause, and run "
            "this again."
        )


@click.command()
@json_option
@with_memory
def reindex(memory: "Memory", as_json: bool) -> None:
    """Rebuild the search index, and embed what has no vectors.

    Example: troth memory reindex
    """
    _print_status(done := memory.reindex(), as_json)
    if done.without_vectors:
        raise TrothError("Not everything could be embedded. Mend the cause above, and run this again.")


def _print_status(status: "Status", as_json: bool) -> None:
    if as_json:
        print_json(status)
        return
    lines = [
        f"Episodes:  {status.episodes:,}",
        f"Memories:  {status.memories:,}, {status.to_review:,} to review",
        f"Embedder:  {status.embedder or 'none'}"
        + f", {status.without_vectors:,} to embed" * bool(status.without_vectors),
        f"Jobs:      {status.waiting_jobs:,} waiting, {len(status.failed_jobs):,} failed",
        *(f"  {job.work} of {job.item}: {job.error}" for job in status.failed_jobs[:10]),
    ]
    click.echo(printable("\n".join(lines)))


COMMANDS = (import_memories, export, status, consolidate, reindex)
