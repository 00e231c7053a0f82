"""File changes that are saved first, checked afterwards, and can be taken back."""

import hashlib
import os
import stat
from pathlib import Path

from troth.base import limits
from troth.base.errors import ToolError, TrothError, describe_os_error
from troth.base.events import Verification
from troth.base.files import write_atomically
from troth.store.changes import ChangeStore, FileChange

_TURNS_KEPT = 50


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest_on_disk(path: Path) -> str | None:
    if not path.is_file():
        return "not a file" if os.path.lexists(path) else None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Journal:
    """Every file tool changes the disk through this."""

    def __init__(self, changes: ChangeStore, workspace: Path, turn: str) -> None:
        self._changes = changes
        self._workspace = str(workspace)
        self._turn = turn

    def put(self, path: Path, content: bytes | None, mode: int | None = None) -> Verification:
        """Give `path` this content; None deletes it."""
        old = path.stat() if path.exists() else None
        if old and old.st_size > limits.EDITABLE_FILE_BYTES:
            raise ToolError(f"{path.name} is too large to keep for undo (over 16 MiB). Use a shell command.")
        if old and content is not None and not old.st_mode & 0o222:
            raise ToolError(f"{path.name} is read-only. Ask the user to make it writable.")
        before = path.read_bytes() if old else None
        wanted = None if content is None else digest(content)
        change = FileChange(self._turn, str(path), before, old and stat.S_IMODE(old.st_mode), wanted)
        # If someone else wrote the file during this turn, undo must stop at their version.
        self._changes.drop_if_outdated(self._turn, str(path), _digest_before(change))
        self._changes.save(self._workspace, change)
        try:
            _put(path, content, mode)
        except OSError:
            self._changes.save(self._workspace, change._replace(digest_after=digest_on_disk(path)))
            raise
        self._changes.keep_newest_turns(self._workspace, _TURNS_KEPT)
        return "verified" if digest_on_disk(path) == wanted else "failed_verification"


def undo_last_turn(changes: ChangeStore, workspace: Path) -> list[FileChange]:
    """Restore what the newest turn changed, all or nothing. Returns what was restored."""
    try:
        while latest := changes.latest(str(workspace)):
            due = [change for change in latest if digest_on_disk(Path(change.path)) != _digest_before(change)]
            if edited := [change.path for change in due if _was_edited_since(change)]:
                raise TrothError(
                    f"Nothing was undone, because these changed after troth wrote them: {', '.join(edited)}. "
                    "Move them aside and run `troth undo` again."
                )
            for change in due:
                _put(Path(change.path), change.content_before, change.mode_before)
            for change in latest:
                changes.drop(change.turn, change.path)
            if due:
                return due
    except OSError as error:
        raise TrothError(f"Cannot undo ({describe_os_error(error)}). Fix that and run it again.") from error
    return []


def _digest_before(change: FileChange) -> str | None:
    return None if change.content_before is None else digest(change.content_before)


def _was_edited_since(change: FileChange) -> bool:
    path = Path(change.path)
    return path.resolve() != path or digest_on_disk(path) not in (None, change.digest_after)


def _put(path: Path, content: bytes | None, mode: int | None) -> None:
    if content is None:
        path.unlink()
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content, mode)
