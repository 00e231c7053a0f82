"""The `troth trust` command."""

import click

from troth.frontends.cli.trust import levels, records, runs, workspaces


@click.group(commands=[*levels.COMMANDS, *runs.COMMANDS, *records.COMMANDS, *workspaces.COMMANDS])
def trust() -> None:
    """Levels, trusted workspaces, running turns, the audit log and receipts.

    Example: troth trust status
    """
