"""The `troth trust` command."""

import click

from troth.frontends.cli.trust import levels, records, runs


@click.group(commands=[*levels.COMMANDS, *runs.COMMANDS, *records.COMMANDS])
def trust() -> None:
    """Levels, running turns, the audit log and receipts.

    Example: troth trust status
    """
