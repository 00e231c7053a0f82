"""The memory commands, under one name."""

import click

from troth.frontends.cli.memory import changing, looking, upkeep
from troth.frontends.cli.memory.shared import bank_option


@click.group(commands=[*looking.COMMANDS, *changing.COMMANDS, *upkeep.COMMANDS])
@bank_option
def memory() -> None:
    """See and correct what troth remembers.

    Example: troth memory add "Write dates as 2026-12-25" --kind rule
    """
