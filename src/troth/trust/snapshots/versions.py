"""A path's state as a mode and a digest, read from the disk or written back to it."""

import hashlib
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from troth.base import limits
from troth.base.files import write_atomically
from troth.store.snapshots import Change, SnapshotStore, Version

UNKEPT = "?"  # starts the digest of what was not read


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


def can_restore(store: SnapshotStore, version: Version | None) -> bool:
    return version is None or (is_folder(version) and not version.digest) or store.has(version.digest)


def reversed_changes(changes: Iterable[Change]) -> list[Change]:
    return [Change(path, after, before) for path, before, after in changes]


def apply(store: SnapshotStore, changes: Iterable[Change]) -> None:
    """Give each path its "after". A folder that still holds something stays."""
    ordered = sorted(changes)
    for path, _, after in reversed(ordered):
        if not _is_reached_directly(path) or not os.path.lexists(path):
            continue
        if os.path.isdir(path) and not os.path.islink(path):
            if not is_folder(after):
                with suppress(OSError):
                    os.rmdir(path)
        elif after is None or not stat.S_ISREG(after.mode) or os.path.islink(path):
            os.unlink(path)
    for path, _, after in ordered:
        if after is None:
            continue
        if not _is_reached_directly(path):
            raise OSError(f"a folder above {path} has become a link")
        os.makedirs(path if is_folder(after) else os.path.dirname(path), exist_ok=True)
        if is_folder(after):
            continue
        if (content := store.content(after.digest)) is None:
            raise OSError(f"the earlier content of {path} was not kept")
        if stat.S_ISLNK(after.mode):
            os.symlink(os.fsdecode(content), path)
        else:
            write_atomically(Path(path), content, stat.S_IMODE(after.mode), durable=len(ordered) < 100)
    for path, _, after in reversed(ordered):
        if after and is_folder(after):
            os.chmod(path, stat.S_IMODE(after.mode))


def _is_reached_directly(path: str) -> bool:
    folder = os.path.dirname(path)
    return os.path.realpath(folder) == folder
