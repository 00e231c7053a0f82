"""A skill's files, taken from a folder or a commit into memory, and the hash that pins them."""

import hashlib
import os
import posixpath
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from troth.base.errors import UsageError
from troth.base.limits import MIB

MOST_ENTRIES = 100_000  # in a source

_FILE_BYTES = 16 * MIB
_SKILL_BYTES = 64 * MIB
_SKILL_FILES = 2000
_LINK_HOPS = 8
_LINK_BYTES = 4096
_LEFT_OUT = frozenset({".git", "__pycache__", ".ds_store", ".venv"})


class Entry(NamedTuple):
    kind: Literal["file", "program", "link", "submodule", "special file"]
    size: int


class Tree(NamedTuple):
    entries: dict[str, Entry]  # by path from the top
    read: Callable[[list[str]], list[bytes]]  # a link's content is its target
    commit: str = ""


class File(NamedTuple):
    content: bytes
    is_program: bool


Files = dict[str, File]


def folder_tree(top: Path) -> Tree:
    entries: dict[str, Entry] = {}
    for path, entry in _walk(top):
        entries[path] = entry
        if len(entries) > MOST_ENTRIES:
            raise UsageError(f"{top} holds over {MOST_ENTRIES:,} files. Give the skill's own folder.")

    def read(path: str) -> bytes:
        if entries[path].kind == "link":
            return os.fsencode((top / path).readlink())
        with (top / path).open("rb") as file:
            return file.read(_FILE_BYTES + 1)

    return Tree(entries, lambda paths: [read(path) for path in paths])


def is_left_out(path: str) -> bool:
    return not _LEFT_OUT.isdisjoint(path.lower().split("/"))


def files_in(tree: Tree, folder: str) -> Files:
    """A link becomes a copy of what it leads to."""
    start = f"{folder}/" if folder else ""
    entries = {path[len(start) :]: entry for path, entry in tree.entries.items() if path.startswith(start)}
    _check_count(len(entries))
    links = [path for path, entry in entries.items() if entry.kind == "link" and entry.size <= _LINK_BYTES]
    targets = dict(zip(links, map(os.fsdecode, tree.read([start + link for link in links])), strict=True))
    origins: dict[str, str] = {}
    for path, entry in entries.items():
        origins |= _behind(path, entries, targets) if entry.kind == "link" else {path: path}
        _check_count(len(origins))
    _check_names(list(origins))
    for path, origin in origins.items():
        kind, size = entries[origin]
        if kind not in ("file", "program"):
            raise UsageError(f"{path} is a {kind}. Put plain files in its place.")
        if size > _FILE_BYTES:
            raise UsageError(f"{path} is over the limit of {_FILE_BYTES // MIB} MiB a file. Leave it out.")
    if sum(entries[origin].size for origin in origins.values()) > _SKILL_BYTES:
        raise UsageError(f"It is over the limit of {_SKILL_BYTES // MIB} MiB a skill. Leave some files out.")
    contents = tree.read([start + origin for origin in origins.values()])
    return {
        path: File(content, entries[origin].kind == "program")
        for (path, origin), content in sorted(zip(origins.items(), contents, strict=True))
    }


def hash_of(files: Files) -> str:
    """The SHA-256 of what `sha256sum` prints for the files, sorted by path."""
    lines = (f"{hashlib.sha256(files[path].content).hexdigest()}  {path}\n" for path in sorted(files))
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def _walk(top: Path) -> Iterator[tuple[str, Entry]]:
    waiting = [""]
    while waiting:
        start = waiting.pop()
        with os.scandir(top / start) as found:
            for each in (each for each in found if not is_left_out(each.name)):
                status, path = each.stat(follow_symlinks=False), start + each.name
                if stat.S_ISDIR(status.st_mode):
                    waiting.append(f"{path}/")
                elif stat.S_ISREG(status.st_mode):
                    yield path, Entry("program" if status.st_mode & stat.S_IXUSR else "file", status.st_size)
                else:
                    yield path, Entry("link" if each.is_symlink() else "special file", status.st_size)


def _behind(link: str, entries: dict[str, Entry], targets: dict[str, str]) -> dict[str, str]:
    """Decided from the listing alone, so nothing outside the skill is ever opened."""
    path = link
    for _ in range(_LINK_HOPS):
        if path in targets:
            path = posixpath.normpath(posixpath.join(posixpath.dirname(path), targets[path]))
    if path in entries and entries[path].kind != "link":
        return {link: path}
    if inside := {link + each[len(path) :]: each for each in entries if each.startswith(f"{path}/")}:
        return inside
    raise UsageError(f"{link} is a link that leaves the skill or leads nowhere. Put a copy in its place.")


def _check_count(count: int) -> None:
    if count > _SKILL_FILES:
        raise UsageError(f"It is over the limit of {_SKILL_FILES:,} files a skill. Leave some out.")


def _check_names(paths: list[str]) -> None:
    seen: set[str] = set()
    for path in paths:
        parts = path.split("/")
        if not path.isprintable() or "\\" in path or len(path.encode()) > 250 or {"", ".", ".."} & set(parts):
            raise UsageError(f"The file name {path[:100]!r} is too long or not plain. Rename it.")
        if path.casefold() in seen:  # on macOS, one would replace the other after the scan
            raise UsageError(f"{path} differs from another file's name only in case. Rename it.")
        seen.add(path.casefold())
