"""Results of reads, each kept while the files that it came from stay as they were."""

import hashlib
import os
import stat
import threading
import time
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Generic, TypeVar

T = TypeVar("T")

_MOST_CHARS = 8_000_000
_MOST_FILES = 50_000
_SECOND = 10**9


def state_of(files: Iterable[Path]) -> bytes | None:
    """Changes with any of them, whoever changes it: no program can set a file's ctime back.

    None where that cannot be relied on, as for a file so fresh that another write could get the same time.
    """
    state, now = hashlib.blake2b(digest_size=16), time.time_ns()
    try:
        for count, file in enumerate(files):
            found = file.stat()
            tick = _SECOND // 20 if found.st_ctime_ns % (_SECOND // 100) else 2 * _SECOND
            if count >= _MOST_FILES or not stat.S_ISREG(found.st_mode) or now - found.st_ctime_ns < tick:
                return None
            marks = found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
            state.update(os.fsencode(file) + b"\0%d %d %d %d %d\0" % marks)
    except OSError:
        return None
    return state.digest()


class ReadCache(Generic[T]):
    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[bytes, T, int]] = {}  # least lately used first
        self._chars = 0
        self._lock = threading.Lock()

    def get(self, key: Hashable, state: bytes) -> T | None:
        with self._lock:
            if (kept := self._kept.get(key)) is None or kept[0] != state:
                return None
            self._kept[key] = self._kept.pop(key)
            return kept[1]

    def put(self, key: Hashable, state: bytes, value: T, chars: int) -> None:
        with self._lock:
            self._chars -= self._kept.pop(key)[2] if key in self._kept else 0
            self._kept[key] = state, value, chars + 1000
            self._chars += chars + 1000
            while self._chars > _MOST_CHARS:
                self._chars -= self._kept.pop(next(iter(self._kept)))[2]
