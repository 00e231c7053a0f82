"""The audit log, receipts, and the manifest that receipts are checked against."""

import json
from typing import Any, get_args

import click

from troth.base.errors import TrothError, UsageError
from troth.base.files import private_folder, write_atomically
from troth.base.settings import load_settings
from troth.base.times import with_times
from troth.frontends.cli.asking import login_name
from troth.frontends.cli.options import cwd_option
from troth.frontends.cli.output import (
    json_option,
    local_time,
    print_json,
    print_table,
    printable,
    tell,
    users_database,
)

_limit_option = click.option(
    "--limit", type=click.IntRange(1, 10**7), default=50, show_default=True, help="Most rows."
)
_SHOWN = (
    "tool",
    "verdict",
    "risks",
    "status",
    "verification",
    "answer",
    "by",
    "how",
    "cause",
    "capabilities",
    "problem",
)


@click.command()
@_limit_option
@json_option
def log(limit: int, as_json: bool) -> None:
    """Show the newest entries of the audit log.

    Example: troth trust log --limit 20
    """
    _print_entries(limit, None, as_json, "The audit log is empty.")


@click.command()
@_limit_option
@json_option
def receipts(limit: int, as_json: bool) -> None:
    """Show the newest receipts' steps.

    Example: troth trust receipts --limit 20
    """
    _print_entries(
        limit, "receipt", as_json, "There are none. The setting receipts turns them on: shadow or enforce."
    )


@click.command()
def verify() -> None:
    """Check that no entry of the audit log was changed or removed.

    Example: troth trust verify
    """
    from troth.trust.audit import Audit

    with users_database() as database:
        verdict = Audit(database).verify(load_settings().home)
    if verdict.problem:
        raise TrothError(
            f"The audit log does not verify. {verdict.problem} Compare it with a backup. If you "
            "replaced the database, remove the state folder's audit folder."
        )
    click.echo(
        f"The audit log is intact: {verdict.entries:,} entries, the last with hash {verdict.head or 'none'}"
    )


@click.command()
@cwd_option()
@click.option("--create", is_flag=True, help="Write a first one, for this workspace.")
def manifest(cwd: str, create: bool) -> None:
    """Check the manifest that receipts rest on, and show this workspace's scope.

    Example: troth trust manifest --create
    """
    from troth.trust.receipts import Capability, load_manifest, manifest_file, scope_of
    from troth.trust.workspace import existing_folder

    settings = load_settings()
    file, scope = manifest_file(settings), scope_of(existing_folder(cwd), settings)
    if create:
        if file.exists():
            raise UsageError(f"{file} exists already. Edit it, or move it away.")
        fields = {
            "version": 1,
            "scope_anchors": [scope],
            "allowed_capabilities": get_args(Capability),
            "approval_required_capabilities": ["git_push", "deployment", "destructive_command"],
            "approver_principals": [login_name()],
        }
        private_folder(settings.home)
        lines = (f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in fields.items())
        write_atomically(file, "".join(lines).encode(), 0o600)
    loaded = load_manifest(settings)
    covers = "covers" if scope in loaded.scope_anchors else "does not cover"
    click.echo(printable(f"{file}, version {loaded.version}, {covers} {scope}"))
    tell(f"Receipts are {settings.receipts}.", dim=True)


def _print_entries(limit: int, kind: str | None, as_json: bool, when_empty: str) -> None:
    from troth.trust.audit import Audit

    with users_database() as database:
        entries = Audit(database).entries(limit, kind)
    if as_json:
        print_json([with_times(_with_trace(each)) for each in entries])
    else:
        rows = [
            (
                each["number"],
                local_time(each.get("at", 0)),
                each.get("turn") or "",
                each["kind"],
                _detail(each),
            )
            for each in entries
        ]
        print_table(("ENTRY", "TIME", "TRACE", "KIND", "DETAIL"), rows, when_empty)


def _with_trace(entry: dict[str, Any]) -> dict[str, Any]:
    """The log has a turn's id as `turn`; everywhere else it is `trace`."""
    return {"trace" if name == "turn" else name: value for name, value in entry.items()}


def _detail(entry: dict[str, Any]) -> str:
    if entry.get("damaged"):
        return "damaged"
    if entry["kind"] == "memory":
        return f"{len(entry.get('served', ()))} served"
    values = (entry.get(name) for name in (*_SHOWN, *["level"] * (entry["kind"] != "decision")))
    return " ".join(
        f"({', '.join(map(str, value))})" if isinstance(value, list) else str(value)
        for value in values
        if value
    )


COMMANDS = (log, receipts, verify, manifest)
