"""The forgetting curve. It lowers a memory's rank, and never deletes."""

import math

from troth.store.items import ItemRow, ItemStore

_DAY = 86_400
_DAYS_FOR_EACH_STRENGTH = 60


def retention(row: ItemRow, now: float) -> float:
    """From 1 down towards 0. Episodes, notes and what a person has confirmed do not fade."""
    if row.kind in ("episode", "note") or row.status == "confirmed":
        return 1
    idle = max(0, now - max(row.at, row.used_at or row.at, row.repeated_at or row.at))
    return math.exp(-idle / (_DAYS_FOR_EACH_STRENGTH * _DAY * row.strength))


def note_use(items: ItemStore, row: ItemRow, now: float) -> None:
    """Only uses a day apart add strength, so a conversation that dwells on a memory counts once."""
    if now - (row.used_at or row.at) >= _DAY:
        items.change(row, used_at=now, strength=row.strength + 1)
