"""Trusting a workspace's AGENTS.md."""

import os
from typing import TYPE_CHECKING

import click

from troth.base.errors import NotFound, UsageError
from troth.base.settings import Settings, load_settings
from troth.base.text import well_formed
from troth.base.times import time_text
from troth.frontends.cli.asking import has_terminal
from troth.frontends.cli.completion import folders
from troth.frontends.cli.output import (
    json_option,
    local_time,
    print_json,
    print_table,
    printable,
    tell,
    users_database,
)
from troth.store.workspaces import WorkspaceRow, WorkspaceStore

if TYPE_CHECKING:
    from troth.trust.workspace import Workspace


@click.command()
@click.argument("folder", metavar="[DIR]", default=".", shell_complete=folders)
@click.option("--revoke", is_flag=True, help="Stop following its AGENTS.md.")
def workspace(folder: str, revoke: bool) -> None:
    """Follow a workspace's AGENTS.md as it is now. It grants no permission.

    Example: troth trust workspace ~/code/shop
    """
    from troth.trust.audit import Audit, digest_of
    from troth.trust.workspace import Workspace

    settings = load_settings()
    path = well_formed(os.path.realpath(os.path.expanduser(folder)))  # noqa: PTH111 (pathlib raises on "~name")
    with users_database() as database:
        store = WorkspaceStore(database)
        if revoke:
            if not store.revoke(path):
                raise NotFound(f"{path} is not trusted. `troth trust workspaces` lists those that are.")
            Audit(database).add("workspace", action="revoke", workspace=digest_of(path))
            tell(f"New sessions in {path} do not follow its AGENTS.md.")
            return
        text = _reviewed(Workspace(folder, [], settings), store.get(path).instructions, settings)
        store.trust(path, text)
        Audit(database).add("workspace", action="trust", workspace=digest_of(path), text=digest_of(text))
    if text:
        tell(f"New sessions in {path} follow this AGENTS.md. After a change, run this again.")
    else:
        tell(f"Trusted {path}, which has no AGENTS.md to follow. Run this again when it has one.")


@click.command()
@json_option
def workspaces(as_json: bool) -> None:
    """List the trusted workspaces, and whether each AGENTS.md has changed.

    Example: troth trust workspaces --json
    """
    with users_database() as database:
        found = [(row.path, _state(row), row.trusted_at or 0) for row in WorkspaceStore(database).trusted()]
    if as_json:
        print_json(
            [{"path": path, "status": state, "trusted_at": time_text(at)} for path, state, at in found]
        )
    else:
        rows = [(path, state, local_time(at)) for path, state, at in found]
        print_table(
            ("WORKSPACE", "AGENTS.MD", "SINCE"), rows, "None is trusted. `troth trust workspace` trusts one."
        )


def _reviewed(place: "Workspace", trusted: str, settings: Settings) -> str:
    """Shows what is about to be trusted."""
    from troth.frontends.cli.skill_install import show_findings
    from troth.skills.prompt import fitting_instructions
    from troth.skills.scan import scan_text
    from troth.skills.text import difference
    from troth.skills.workspaces import FILE_NAME, read_instructions

    text = read_instructions(place)
    if not text or text == trusted:
        return text
    click.echo(printable(difference(trusted, text, "trusted", "now") if trusted else text))
    if risky := [finding for finding in scan_text(FILE_NAME, text) if finding.level == "risky"]:
        show_findings(risky)
    if (fitting := len(fitting_instructions(text, settings))) < len(text):
        tell(
            f"Only the first {fitting:,} of {len(text):,} characters fit the prompt. Shorten it, or set "
            "TROTH_CONTEXT to a larger model's window.",
            "yellow",
        )
    if has_terminal():
        click.confirm("Follow these instructions?", err=True, abort=True)
    return text


def _state(row: WorkspaceRow) -> str:
    from troth.skills.workspaces import state_of
    from troth.trust.workspace import Workspace

    try:
        return state_of(row, Workspace(row.path, [], load_settings()))
    except UsageError:
        return "absent"


COMMANDS = (workspace, workspaces)
