"""File tools change the disk through this, so that each change is saved first."""

import difflib
import os
import stat
from collections.abc import Callable
from pathlib import Path

from troth.base import limits
from troth.base.errors import ToolError
from troth.base.files import write_atomically
from troth.store.snapshots import Change, SnapshotStore, Version
from troth.trust.snapshots.versions import digest, version_on_disk

_DIFFED_LINES = 20_000


class Journal:
    def __init__(self, store: Callable[[], SnapshotStore], workspace: Path, turn: str) -> None:
        self._store = store
        self._workspace = str(workspace)
        self.turn = turn
        self.intended: dict[str, str | None] = {}  # by path, the digest that was asked for

    def put(self, path: Path, content: bytes | None, mode: int | None = None) -> None:
        """Give `path` this content; None deletes it."""
        old = path.stat() if path.exists() else None
        if old and old.st_size > limits.EDITABLE_FILE_BYTES:
            raise ToolError(f"{path.name} is too large to keep for undo (over 16 MiB). Use a shell command.")
        if old and content is not None and not old.st_mode & 0o222:
            raise ToolError(f"{path.name} is read-only. Ask the user to make it writable.")
        self._change(path, old, content, mode)

    def _change(
        self, path: Path, old: os.stat_result | None, content: bytes | None, mode: int | None
    ) -> None:
        store, earlier = self._store(), path.read_bytes() if old else b""
        before = old and Version(old.st_mode, digest(earlier))
        after = None if content is None else Version(old.st_mode if old else stat.S_IFREG, digest(content))
        new_folders = [
            Change(str(top), None, Version(stat.S_IFDIR, "")) for top in path.parents if not top.exists()
        ]
        with store.database.transaction(durable=True):
            if before:
                store.keep(before.digest, earlier)
            store.record(self._workspace, self.turn, [*new_folders, Change(str(path), before, after)])
        self.intended[str(path)] = after and after.digest
        try:
            if content is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(path, content, mode)
        except OSError:
            store.record(self._workspace, self.turn, [Change(str(path), after, version_on_disk(str(path)))])
            raise


class Rehearsal(Journal):
    """Changes nothing, and notes what would have changed."""

    def __init__(self) -> None:
        self.puts: list[tuple[str, bytes | None, bytes | None]] = []  # path, before, after

    def _change(
        self, path: Path, old: os.stat_result | None, content: bytes | None, mode: int | None
    ) -> None:
        self.puts.append((str(path), path.read_bytes() if old else None, content))


def unified_diff(name: str, before: str | None, after: str | None) -> str:
    old, new = ((text or "").splitlines(keepends=True) for text in (before, after))
    heading = f"--- {'/dev/null' if before is None else name}\n+++ {'/dev/null' if after is None else name}\n"
    if len(old) + len(new) > _DIFFED_LINES:  # difflib is quadratic at worst
        start = _shared_lines(old, new)
        end = _shared_lines(old[start:][::-1], new[start:][::-1])
        lines = [f"@@ from line {start + 1} @@\n", *(f"-{line}" for line in old[start : len(old) - end])]
        lines += [f"+{line}" for line in new[start : len(new) - end]]
    else:
        lines = list(difflib.unified_diff(old, new))[2:]
    return heading + "".join(line if line.endswith("\n") else line + "\n" for line in lines)


def _shared_lines(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((at for at, (one, other) in pairs if one != other), min(len(old), len(new)))
