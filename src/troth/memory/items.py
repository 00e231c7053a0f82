"""What the memory hands back."""

from datetime import UTC, datetime
from typing import Any, Literal

import msgspec

from troth.memory.binds import with_action
from troth.store.items import ItemRow

STATEMENT_KINDS = (
    *("fact", "preference", "rule", "decision", "lesson"),
    *("procedure", "failure", "next_step", "question"),
)
KINDS = (*STATEMENT_KINDS, "note")
STATUSES = ("pending", "confirmed", "rejected", "superseded")
CURRENT = ("pending", "confirmed")
NOT_ALL_EMBEDDED = (
    "Some items can be found only by keywords until they are embedded. "
    "That goes on by itself; `troth memory reindex` finishes it."
)
OUTCOMES = ("success", "failure")
AN_AGENTS_KEY = "an agent's key"  # the source of words that may not be the owner's
FORMATS = ("jsonl", "memory.md", "user.md")

# "outside" rests on a web page or a command's output rather than on the user's words.
Origin = Literal["user", "model", "outside", "import"]
Confidence = Literal["high", "medium", "low"]


class Item(msgspec.Struct, frozen=True, kw_only=True):
    """An episode (one turn, verbatim) or a memory (a distilled statement)."""

    id: str
    text: str
    kind: str
    status: str
    use: Literal["evidence", "instruction"]
    origin: str
    at: datetime
    until: datetime | None
    learnt_at: datetime
    session: str | None
    speaker: str | None
    ref: str | None
    workspace: str | None
    outcome: str | None
    tags: tuple[str, ...]
    certainty: float
    strength: float
    votes: int
    deny: tuple[str, ...]  # each is EFFECT:GLOB
    ask: tuple[str, ...]
    source: str | None


class Hit(Item, frozen=True, kw_only=True):
    score: float
    confidence: Confidence
    signals: dict[str, float]  # they add up to the score


class Recalled(list[Hit]):
    """Hits, best first."""

    notes: tuple[str, ...] = ()  # what recall had to do without
    trace: str | None = None


class Link(msgspec.Struct, frozen=True):
    relation: str
    item: Item
    quote: str  # for a source, the words that the memory rests on


_STORED = [name for name in Item.__struct_fields__ if name in ItemRow._fields]


def is_users_word(item: Item) -> bool:
    return (item.origin == "user" and not item.source) or item.use == "instruction"


def item_from(row: ItemRow) -> Item:
    return Item(**item_fields(row))


def item_fields(row: ItemRow) -> dict[str, Any]:
    fields = {name: getattr(row, name) for name in _STORED}
    return fields | {
        "use": "instruction" if row.status == "confirmed" else "evidence",
        "at": datetime.fromtimestamp(row.at, UTC),
        "learnt_at": datetime.fromtimestamp(row.learnt_at, UTC),
        "until": None if row.until is None else datetime.fromtimestamp(row.until, UTC),
        "deny": with_action(row.binds, "deny") if row.binds else (),
        "ask": with_action(row.binds, "ask") if row.binds else (),
        "tags": tuple(filter(None, row.tags.split("\n"))),
    }
