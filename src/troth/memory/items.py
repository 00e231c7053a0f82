"""What the memory hands back."""

from datetime import UTC, datetime
from typing import Any, Literal

import msgspec

from troth.store.items import ItemRow, Match

KINDS = ("fact", "preference", "rule", "decision", "lesson", "procedure", "failure", "next_step", "question")

# "outside" rests on a web page or a command's output rather than on the user's words.
Origin = Literal["user", "model", "outside"]


class Item(msgspec.Struct, frozen=True, kw_only=True):
    """An episode (one turn, verbatim) or a memory (a distilled statement)."""

    id: str
    text: str
    kind: str
    status: str
    use: Literal["evidence", "instruction"]
    origin: str
    at: datetime
    session: str | None
    speaker: str | None
    ref: str | None
    source: str | None


class Hit(Item, frozen=True, kw_only=True):
    score: float
    confidence: Literal["high", "medium", "low"]


def item_from(row: ItemRow) -> Item:
    return Item(**_fields(row))


def hit_from(match: Match, terms_asked: int) -> Hit:
    share = match.terms_found / terms_asked
    confidence: Literal["high", "medium", "low"] = "low"
    if share >= 0.75:
        confidence = "high"
    elif share >= 0.33:
        confidence = "medium"
    return Hit(**_fields(match.row), score=match.score, confidence=confidence)


def _fields(row: ItemRow) -> dict[str, Any]:
    use = "instruction" if row.status == "confirmed" else "evidence"
    return row._asdict() | {"use": use, "at": datetime.fromtimestamp(row.at, UTC)}
