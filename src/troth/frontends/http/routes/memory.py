"""/api/memory. Judging a memory is a person's act, so it needs an owner's key."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Literal

from fastapi import APIRouter, Depends
from pydantic import BaseModel, Field

from troth.base import limits
from troth.base.masking import Masker
from troth.base.text import new_id
from troth.frontends.http.service import Driver, Filter, Name, Owner, Reader, Served, bank_for, require
from troth.frontends.http.shapes import (
    Cursor,
    Given,
    Label,
    Limit,
    Page,
    Shown,
    Text,
    page_of,
    position,
    slice_of,
)
from troth.memory.api import SharedMemory
from troth.memory.items import KINDS, OUTCOMES, STATUSES
from troth.trust.audit import Audit, digest_of

if TYPE_CHECKING:
    Kind = str
    AnyKind = str
    Status = str
    Outcome = str
else:
    Kind, AnyKind, Status, Outcome = (
        Literal[KINDS],
        Literal[(*KINDS, "episode")],
        Literal[STATUSES],
        Literal[OUTCOMES],
    )

router = APIRouter(tags=["Memory"])

Labels = Annotated[list[Label], Field(max_length=limits.TAGS)]


class Item(Shown):
    id: str
    text: str
    kind: AnyKind
    status: Status
    use: Literal["evidence", "instruction"]
    origin: str
    source: str | None
    at: datetime
    until: datetime | None
    learnt_at: datetime
    session: str | None
    speaker: str | None
    ref: str | None
    workspace: str | None
    outcome: str | None
    tags: list[str]
    deny: list[str]
    ask: list[str]
    certainty: float
    strength: float
    votes: int


class Hit(Item):
    score: float
    confidence: Literal["high", "medium", "low"]
    signals: dict[str, float]


class Hits(Page[Hit]):
    notes: list[str] = Field(description="What recall had to do without.")


class Link(Shown):
    relation: str
    item: Item
    quote: str


class Briefing(BaseModel):
    text: str


class NewMemory(Given):
    text: Text
    kind: Kind = "fact"
    confirmed: bool = Field(False, description="For an owner, as are deny and ask.")
    at: datetime | None = None
    outcome: Outcome | None = None
    tags: Labels = Field([])
    deny: Labels = Field([])
    ask: Labels = Field([])


class Episode(Given):
    session: Label
    speaker: Label
    text: Text
    at: datetime | None = None
    ref: Label | None = None
    outcome: Outcome | None = None
    tags: Labels = Field([])


class Episodes(Given):
    turns: list[Episode] = Field(max_length=1000)


class Search(Given):
    query: str = Field(max_length=limits.MESSAGE_CHARS)
    k: int = Field(5, ge=1, le=limits.RECALL_HITS)
    kind: list[AnyKind] = Field([], max_length=20)
    status: list[Status] = Field([], max_length=4)
    outcome: Outcome | None = None
    session: Label | None = None
    tags: Labels = Field([])
    since: datetime | None = None
    before: datetime | None = None
    as_of: datetime | None = None


class MemoryEdit(Given):
    text: Text | None = None
    kind: Kind | None = None


class Vote(Given):
    up: bool = True


def _memory(service: Served, key: Reader, bank: Filter = None) -> SharedMemory:
    return service.memory(bank_for(key, bank))


Bank = Annotated[SharedMemory, Depends(_memory)]


@router.get("/api/memory", response_model=Page[Item])
def list_memories(
    memory: Bank,
    status: Status | None = None,
    kind: AnyKind | None = None,
    session: Filter = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> object:
    """Newest first. Episodes are left out unless `kind` asks for them."""
    found = memory.page(status, kind, session, position(cursor, 2**62), limit + 1)
    return page_of(found, limit, lambda each: each[0]) | {"items": [item for _, item in found[:limit]]}


@router.post("/api/memory", response_model=Item, status_code=201)
def remember(body: NewMemory, memory: Bank, service: Served, key: Driver) -> object:
    """Returns the memory, or the earlier one that says the same."""
    text = Masker(new_id(""), service.settings.keys).mask(body.text)
    if body.confirmed or body.deny or body.ask:
        require(key, "owner", "confirm a memory or make a rule")
    if key.role == "owner":
        return memory.remember(text, **body.model_dump(exclude={"text"}))
    return memory.suggest(text, body.kind, **body.model_dump(include={"at", "outcome", "tags"}))


@router.post("/api/memory/episodes", response_model=Page[Item], status_code=201)
def record(body: Episodes, memory: Bank, service: Served, key: Driver) -> object:
    """Keeps turns of a conversation that was held elsewhere: all of them, or none."""
    masker = Masker(new_id(""), service.settings.keys)
    keep = memory.record_many if key.role == "owner" else memory.record_relayed
    kept = keep(turn.model_dump() | {"text": masker.mask(turn.text)} for turn in body.turns)
    return {"items": kept, "next": None}


@router.post("/api/memory/search", response_model=Hits)
def search(body: Search, memory: Bank, service: Served, key: Reader) -> object:
    hits = memory.recall(**body.model_dump())
    if hits:
        Audit(service.writer).add("memory", key=key.id, served=[digest_of(hit.text) for hit in hits])
    return {"items": hits, "next": None, "notes": hits.notes}


@router.get("/api/memory/review", response_model=Page[Item])
def review(memory: Bank, cursor: Cursor = None, limit: Limit = 50) -> object:
    """What nobody has judged, conflicts first."""
    return slice_of(memory.review(), cursor, limit)


@router.get("/api/memory/brief")
def brief(memory: Bank, topic: Filter = None) -> Briefing:
    return Briefing(text=memory.brief(topic))


@router.get("/api/memory/{id}", response_model=Item)
def get_memory(id: Name, memory: Bank) -> object:
    return memory.get(id)


@router.get("/api/memory/{id}/links", response_model=Page[Link])
def list_links(id: Name, memory: Bank, cursor: Cursor = None, limit: Limit = 50) -> object:
    """Its source words, its history and its conflicts."""
    return slice_of(memory.links(id), cursor, limit)


@router.post("/api/memory/{id}/confirm", response_model=Item)
def confirm(id: Name, _: Owner, memory: Bank) -> object:
    return memory.confirm(id)


@router.post("/api/memory/{id}/reject", response_model=Item)
def reject(id: Name, _: Owner, memory: Bank) -> object:
    return memory.reject(id)


@router.post("/api/memory/{id}/vote", response_model=Item)
def vote(id: Name, body: Vote, _: Owner, memory: Bank) -> object:
    return memory.vote(id, up=body.up)


@router.patch("/api/memory/{id}", response_model=Item)
def edit(id: Name, body: MemoryEdit, _: Owner, memory: Bank) -> object:
    return memory.edit(id, body.text, kind=body.kind)


@router.delete("/api/memory/{id}", status_code=204)
def forget(id: Name, _: Owner, memory: Bank) -> None:
    """Erases it for good."""
    memory.forget(id)
