"""`troth undo`."""

import os

import click

from troth.frontends.cli.output import printable, tell, users_database


@click.command()
@click.option("--cwd", metavar="DIR", default=".", help="The workspace. Default: this folder.")
def undo(cwd: str) -> None:
    """Take back the last turn's changes to files.

    Run it again to go back another turn. What a shell command changed is not covered.

    Example: troth undo --cwd ~/notes
    """
    from troth.store.changes import ChangeStore
    from troth.trust.undo import undo_last_turn
    from troth.trust.workspace import existing_folder

    workspace = existing_folder(cwd)
    with users_database() as database:
        restored = undo_last_turn(ChangeStore(database), workspace)
    for change in restored:
        verb = "Removed" if change.content_before is None else "Restored"
        click.echo(printable(f"{verb} {os.path.relpath(change.path, workspace)}"))
    if not restored:
        tell(f"There is nothing to undo in {workspace}.")
