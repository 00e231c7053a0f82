"""A workspace's AGENTS.md. Only the text that the user trusted is ever an instruction."""

import hashlib
import os
import shlex
from pathlib import Path
from typing import Literal

from troth.base.errors import UsageError, describe_os_error
from troth.skills.text import decoded
from troth.store.database import Database
from troth.store.workspaces import WorkspaceRow, WorkspaceStore
from troth.trust.tripwires import Tripwires
from troth.trust.workspace import Workspace

FILE_NAME = "AGENTS.md"
_MOST_BYTES = 256 * 1024


def read_instructions(workspace: Workspace) -> str:
    """Empty where there are none."""
    named = workspace.root / FILE_NAME
    real = Path(os.path.realpath(named))
    if real != named and (not workspace.shows(str(real)) or Tripwires(workspace).secret(str(real))):
        raise UsageError(f"{named} is a link out of the workspace or to a secret. Make it a plain file.")
    try:
        if not real.is_file():
            return ""
        with real.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise UsageError(
            f"Cannot read {FILE_NAME} ({describe_os_error(error)}). Make it readable."
        ) from error
    if len(content) > _MOST_BYTES:
        raise UsageError(f"{named} is over the limit of {_MOST_BYTES // 1024} KiB. Shorten it.")
    if (text := decoded(content, "strict")) is None:
        raise UsageError(f"{named} is not UTF-8 text. Save it as UTF-8.")
    return text.strip()


def trusted_instructions(database: Database, root: str) -> str:
    """A changed file leaves the trusted text in force, so an edit can neither add an order nor drop one."""
    trusted = WorkspaceStore(database).get(root).instructions
    return trusted if trusted and os.path.lexists(f"{root}/{FILE_NAME}") else ""


def state_of(row: WorkspaceRow, workspace: Workspace) -> Literal["trusted", "changed", "absent"]:
    if not os.path.lexists(workspace.root / FILE_NAME):
        return "absent"
    try:
        return "trusted" if read_instructions(workspace) == row.instructions else "changed"
    except UsageError:
        return "changed"


def news_of_instructions(database: Database, workspace: Workspace) -> str | None:
    """Once for each text that is not trusted."""
    if not os.path.lexists(workspace.root / FILE_NAME):
        return None
    store = WorkspaceStore(database)
    row = store.get(str(workspace.root))
    try:
        text = read_instructions(workspace)
    except UsageError as error:
        text = news = str(error)
    else:
        if text == row.instructions:
            return None
        command = f"`troth trust workspace {shlex.quote(row.path)}`"
        news = (
            f"{FILE_NAME} has changed; the text that you trusted stays in force. {command} takes the new one."
            if row.instructions
            else f"{FILE_NAME} here is not followed until you trust it: {command}."
        )
    if (digest := hashlib.sha256(text.encode()).hexdigest()) == row.told_of:
        return None
    store.note_told(row.path, digest)
    return news
