"""A path's state as a mode and a digest, read from the disk or written back to it."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from troth.base import limits
from troth.base.files import write_atomically
from troth.store.snapshots import Change, SnapshotStore, Version

UNKEPT = "?"  # starts the digest of what was not read

_HELD_BYTES = 128 * limits.MIB


class ReadOnce:
    """The store's copies for one restore, which checks them all before it writes any.

    What was checked is held for the writing. A copy that finds no room is read and checked again.
    """

    def __init__(self, store: SnapshotStore) -> None:
        self._store, self._room = store, _HELD_BYTES
        self._held: dict[str, bytes | None] = {}

    def content(self, digest: str) -> bytes | None:
        if digest in self._held:
            return self._held[digest]
        content = self._store.content(digest)
        if (size := len(content or b"")) <= self._room:
            self._held[digest], self._room = content, self._room - size
        return content


Copies = SnapshotStore | ReadOnce


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def stand_in_digest(status: os.stat_result) -> str:
    """It survives a rename, and little else."""
    return f"{UNKEPT}{status.st_size}:{status.st_mtime_ns}:{status.st_ino}"


def read_content(path: str, mode: int) -> bytes | None:
    """Of a file, or a link's target. None if it is too large, unreadable, or no longer that kind of thing."""
    try:
        if stat.S_ISLNK(mode):
            return os.fsencode(os.readlink(path))
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            is_keepable = stat.S_ISREG(status.st_mode) and status.st_size <= limits.EDITABLE_FILE_BYTES
            return file.readall() if is_keepable else None
    except OSError:
        return None


def version_on_disk(path: str, like: Version | None = None) -> Version | None:
    """With the same kind of digest as `like`."""
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISDIR(status.st_mode):
        return Version(status.st_mode, "")
    content = None if like and like.digest.startswith(UNKEPT) else read_content(path, status.st_mode)
    return Version(status.st_mode, stand_in_digest(status) if content is None else digest(content))


def is_folder(version: Version | None) -> bool:
    return version is not None and stat.S_ISDIR(version.mode)


def can_restore(copies: Copies, version: Version | None) -> bool:
    if version is None or (is_folder(version) and not version.digest):
        return True
    return copies.content(version.digest) is not None


def reversed_changes(changes: Iterable[Change]) -> list[Change]:
    return [Change(path, after, before) for path, before, after in changes]


def merged(changes: Iterable[Change]) -> list[Change]:
    """One for each path, in order."""
    by_path: dict[str, Change] = {}
    for change in changes:
        by_path[change.path] = by_path.get(change.path, change)._replace(after=change.after)
    return [by_path[path] for path in sorted(by_path)]


def is_deletion(change: Change) -> bool:
    """Also where something of another kind took its place."""
    _, before, after = change
    return before is not None and (after is None or stat.S_IFMT(before.mode) != stat.S_IFMT(after.mode))


@contextmanager
def opened(folders: Iterable[str]) -> Iterator[dict[str, int]]:
    """Lets their owner into folders for a while. Yields the modes that they get afterwards."""
    modes: dict[str, int] = {}
    for folder in sorted(folders):
        with suppress(OSError):
            mode = os.lstat(folder).st_mode
            if stat.S_ISDIR(mode) and mode & stat.S_IRWXU != stat.S_IRWXU and _is_reached_directly(folder):
                os.chmod(folder, mode | stat.S_IRWXU)
                modes[folder] = mode
    try:
        yield modes
    finally:
        for folder in sorted(modes, reverse=True):
            if os.path.isdir(folder) and os.path.realpath(folder) == folder:
                os.chmod(folder, stat.S_IMODE(modes[folder]))


def folders_of(changes: Sequence[Change]) -> set[str]:
    return {os.path.dirname(path) for path, *_ in changes} | {
        path for path, *both in changes if any(map(is_folder, both))
    }


def apply(copies: Copies, changes: Iterable[Change]) -> list[str]:
    """Give each path its "after". Returns the folders that stay, because they still hold something."""
    ordered = merged(changes)
    with opened(folders_of(ordered)) as modes:
        staying = [path for path, _, after in reversed(ordered) if not _clear_for(path, after)]
        for path, _, after in ordered:
            if after and path not in staying:
                _write(copies, path, after, durable=len(ordered) < 100)
                modes |= {path: after.mode} if is_folder(after) and stat.S_IMODE(after.mode) else {}
    return staying


def _clear_for(path: str, wanted: Version | None) -> bool:
    if not _is_reached_directly(path) or not os.path.lexists(path):
        return True
    if os.path.isdir(path) and not os.path.islink(path):
        if not is_folder(wanted):
            if os.listdir(path):
                return False
            os.rmdir(path)
    elif wanted is None or not stat.S_ISREG(wanted.mode) or os.path.islink(path):
        os.unlink(path)
    return True


def _write(copies: Copies, path: str, version: Version, durable: bool) -> None:
    if not _is_reached_directly(path):
        raise OSError(f"a folder above {path} has become a link")
    os.makedirs(path if is_folder(version) else os.path.dirname(path), exist_ok=True)
    if is_folder(version):
        return
    if (content := copies.content(version.digest)) is None:
        raise OSError(f"the earlier content of {path} was not kept")
    if stat.S_ISLNK(version.mode):
        os.symlink(os.fsdecode(content), path)
    else:
        write_atomically(Path(path), content, stat.S_IMODE(version.mode), durable)


def _is_reached_directly(path: str) -> bool:
    folder = os.path.dirname(path)
    return os.path.realpath(folder) == folder
