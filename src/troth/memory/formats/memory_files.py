"""MEMORY.md and USER.md: Hermes' entries between § lines, or other agents' bullet lists."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from troth.base.limits import MIB
from troth.base.text import one_line
from troth.memory.formats.entry import Entry, Finished, Read
from troth.memory.formats.markdown import blocks, split_front_matter
from troth.memory.formats.records import digest, distinct, document_of
from troth.memory.formats.text import read_text

NAMES = ("MEMORY.md", "USER.md")
FILE_BYTES = 8 * MIB

_DELIMITER = "\n§\n"
_DELIMITER_LINE = re.compile(r"^[^\S\n]*§[^\S\n]*$", re.MULTILINE)
# Hermes has no escape, so an entry's own § line gains a backslash.
_TO_ESCAPE = re.compile(r"^([^\S\n]*)(\\*§[^\S\n]*)$", re.MULTILINE)
_ESCAPED = re.compile(r"^([^\S\n]*)\\(\\*§[^\S\n]*)$", re.MULTILINE)
_BULLET = re.compile(r"\s*(?:[-*+•]|\d+[.)])(?:\s+|\Z)")
_COMMENT = re.compile(r"\A\s*<!--.*?-->", re.DOTALL)


def read(path: Path, name: str, *, from_hermes: bool = False) -> Iterator[Read]:
    document, text = document_of(path), read_text(path, FILE_BYTES)
    is_users = path.name.lower() == "user.md"
    for number, (heading, entry) in enumerate(dict.fromkeys(_parse(text, from_hermes)), 1):
        yield Entry(
            document=document,
            key=digest(heading, entry),
            where=f"{name}, entry {number}",
            text=entry,
            speaker="user" if is_users else None,
            ref=f"{name}#{heading}" if heading else name,
            tags=distinct(["user" if is_users else "", heading]),
        )
    yield Finished(document)


def is_named(path: Path) -> bool:
    """In capitals only: Memory.md is somebody's note about memory."""
    return path.stem + path.suffix.lower() in NAMES


def has_delimiters(path: Path) -> bool:
    return _DELIMITER_LINE.search(read_text(path, FILE_BYTES)) is not None


def render(entries: Sequence[str]) -> str:
    """Reads back as the same entries, apart from repeats, outer white space and the kind of line end."""
    kept = distinct(re.sub(r"\r\n?", "\n", entry).strip() for entry in entries)
    text = _DELIMITER.join(_TO_ESCAPE.sub(r"\1\\\2", entry) for entry in kept)
    # A lone entry that looks like a list needs a delimiter. Others get none: Hermes takes it for an edit.
    return text if tuple(entry for _, entry in _parse(text, False)) == kept else text + _DELIMITER


def _parse(text: str, from_hermes: bool) -> list[tuple[str, str]]:
    """Each entry, after the heading that it stands under."""
    if from_hermes or _DELIMITER_LINE.search(text):
        found = [("", _ESCAPED.sub(r"\1\2", entry)) for entry in _DELIMITER_LINE.split(text)]
    else:
        found = list(_listed(split_front_matter(text)[1]))
    return [(heading, entry.strip()) for heading, entry in found if entry.strip()]


def _listed(text: str) -> Iterator[tuple[str, str]]:
    text = re.sub(r"(?m)^( *)•[ \t]", r"\1- ", text)
    heading = ""
    for block in blocks(text):
        source = text[block.start : block.end]
        if block.heading_level:
            heading = one_line(block.heading, 100) if block.heading_level > 1 else ""  # 1 is the file's title
        elif block.type == "list_item_open" and block.depth == 1:
            first, _, rest = _BULLET.sub("", source, count=1).partition("\n")
            yield heading, f"{first}\n{textwrap.dedent(rest)}"
        elif block.depth == 0 and block.type not in ("bullet_list_open", "ordered_list_open", "hr"):
            yield heading, _COMMENT.sub("", source)
