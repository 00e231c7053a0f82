"""/api/recalls: why the agent was given the memories that it was."""

from contextlib import suppress
from datetime import datetime

import msgspec
from fastapi import APIRouter
from pydantic import BaseModel, Field

from troth.base.errors import NotFound, UsageError
from troth.frontends.http.routes.memory import Bank, Item
from troth.frontends.http.service import Filter, Name
from troth.frontends.http.shapes import Cursor, Limit, Page, slice_of
from troth.memory.api import SharedMemory
from troth.memory.recall.traces import RecallTrace

router = APIRouter(tags=["Memory"])


class Rank(BaseModel):
    item: Item
    score: float
    confidence: str
    signals: dict[str, float] = Field(description="They add up to the score.")
    used: bool | None = Field(description="Whether the reply drew on it, where that is known.")


class Recall(BaseModel):
    id: str
    at: datetime
    query: str
    terms: list[str]
    candidates: int
    notes: list[str]
    ranks: list[Rank]


@router.get("/api/recalls", response_model=Page[Recall])
def list_recalls(memory: Bank, item: Filter = None, cursor: Cursor = None, limit: Limit = 20) -> object:
    """Newest first, those with a match above low: with `item`, if that is given."""
    found = [
        trace
        for trace in memory.traces()
        if any(rank.confidence != "low" and item in (None, rank.id) for rank in trace.ranks)
    ]
    page = slice_of(found, cursor, limit)
    return page | {"items": [_with_items(each, memory) for each in page["items"]]}


@router.get("/api/recalls/{id}", response_model=Recall)
def get_recall(id: Name, memory: Bank) -> object:
    """By the `recall` of a memory_recalled event."""
    try:
        return _with_items(memory.trace(id), memory)
    except UsageError:
        raise NotFound("This bank has no such recall. Only the newest 500 are kept.") from None


def _with_items(trace: RecallTrace, memory: SharedMemory) -> dict[str, object]:
    ranks = []
    for rank in trace.ranks:
        with suppress(NotFound):
            ranks.append(msgspec.structs.asdict(rank) | {"item": memory.get(rank.id)})
    return msgspec.structs.asdict(trace) | msgspec.structs.asdict(trace.understood) | {"ranks": ranks}
