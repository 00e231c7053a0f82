"""What every reader yields."""

from datetime import datetime
from typing import Any

import msgspec


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    """One thing to keep. Importing the same `document` and `key` again updates it."""

    document: str  # a note's resolved path; for an export, the program's name, so a newer export updates
    key: str  # unique within the document
    where: str  # for messages, such as "notes.csv, line 7"
    text: str
    kind: str = "fact"  # "episode" for a turn, "note" for a section of a note, else a kind of memory
    at: datetime | None = None
    session: str | None = None
    speaker: str | None = None  # "user" and "assistant" for those roles
    ref: str | None = None
    outcome: str | None = None
    tags: tuple[str, ...] = ()
    names: tuple[str, ...] = ()  # what a wiki link may call this, case-folded
    links: tuple[str, ...] = ()  # the names that this links to, case-folded


class Exported(msgspec.Struct, frozen=True):
    """A line of troth's own export."""

    where: str
    fields: dict[str, Any]


class Finished(msgspec.Struct, frozen=True):
    """A note was read to its end without a problem, so its sections that were not seen are gone."""

    document: str


class Problem(msgspec.Struct, frozen=True):
    """A line, record or file that was left out."""

    where: str
    reason: str


Read = Entry | Exported | Finished | Problem
