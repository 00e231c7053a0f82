"""/api/canvases: making, reading and editing them, their versions, and following one live."""

import asyncio
import math
import time
from collections.abc import Callable
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Query, Response, WebSocket
from pydantic import BaseModel, Field

from troth.base.errors import Busy, NotFound, StoreError, UsageError
from troth.base.text import well_formed
from troth.base.times import with_times
from troth.canvases.canvas import Canvas, Collision, Editor
from troth.canvases.files import formats_of
from troth.canvases.kinds import KINDS
from troth.canvases.shelf import Shelf
from troth.canvases.views import text_view
from troth.frontends.http.errors import Failure, Refusal
from troth.frontends.http.reading import read
from troth.frontends.http.service import Driver, Filter, Name, Reader, Served, Service, bank_for, require
from troth.frontends.http.shapes import Cursor, Given, Label, Limit, Page, Shown, Time, page_of, position
from troth.frontends.http.sockets import until_hung_up
from troth.store.canvases import Author, CanvasRow, KindName
from troth.store.keys import Key

router = APIRouter(tags=["Canvases"])

_POLL_SECONDS = 0.15  # the other editor may be another process
_KEY_CHECK_SECONDS = 1
_MOST_FOLLOWERS = 200

Number = Annotated[int, Field(ge=0, le=2**53)]
Version = Annotated[int | None, Query(ge=1, le=2**53, description="Default: the newest.")]
Typed = dict[Label, str | int | float | None]


class Listed(Shown):
    id: str
    kind: KindName
    title: str
    bank: str
    session: str | None = Field(description="That it was made in.")
    version: int
    created_at: Time
    updated_at: Time


class Whole(Listed):
    parts: dict[str, Any]
    derived: dict[str, Any] = Field(description="Such as the values of a sheet's formulas.")
    formats: list[str] = Field(description="That it can be exported in.")


class Collided(Failure):
    keys: list[str]
    canvas: Whole = Field(description="As it stands.")


class NewCanvas(Given):
    kind: Literal["sheet", "doc", "email", "generic"]
    title: Label
    parts: Typed = Field({})
    bank: Label | None = None
    session: Label | None = Field(None, description="Its agent is told of the canvas.")
    is_copy: bool = Field(False, description="Others may have written its text, which then taints a reader.")


class CanvasEdit(Given):
    base: Number = Field(description="The version that the edit began from.")
    changes: Typed = Field(description="New values of parts, or of `title`. null removes a part.")
    was: dict[Label, str] = Field({}, description="Texts that began from something other than `base` has.")


class Restoring(Given):
    version: Annotated[int, Field(ge=1, le=2**53)]
    base: Number = Field(description="The newest version, which is replaced.")


class VersionInfo(Shown):
    version: int
    at: Time
    author: Author
    name: str = Field(description="Of the agent's session, or of the key.")
    summary: str


class TextView(BaseModel):
    text: str
    pages: int


COLLIDES: dict[int | str, dict[str, Any]] = {409: {"model": Collided}}


@router.get("/api/canvases", response_model=Page[Listed])
def list_canvases(
    service: Served,
    key: Reader,
    kind: KindName | None = None,
    session: Filter = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> object:
    """By their last change, newest first."""
    found = Shelf(service.reader, key.banks).newest(limit + 1, float(cursor or math.inf), kind, session)
    return page_of(found, limit, lambda row: repr(row.updated_at))


@router.post("/api/canvases", status_code=201, response_model=Whole)
def create_canvas(service: Served, key: Driver, new: NewCanvas) -> Response:
    bank = bank_of_new(service, key, new.bank, new.session)
    shelf = Shelf(service.writer, key.banks)
    maker = editor(key)._replace(origin="other") if new.is_copy else editor(key)
    return _json(as_json(shelf.create(new.kind, new.title, new.parts, maker, bank, new.session)), 201)


@router.get("/api/canvases/{id}", response_model=Whole)
def get_canvas(service: Served, key: Reader, id: Name, version: Version = None) -> Response:
    return _json(as_json(Shelf(service.reader, key.banks).get(id, version)))


@router.get("/api/canvases/{id}/text")
def get_canvas_text(
    service: Served, key: Reader, id: Name, version: Version = None, page: Annotated[int, Query(ge=1)] = 1
) -> TextView:
    """What the agent reads."""
    text, pages = text_view(Shelf(service.reader, key.banks).get(id, version), page)
    return TextView(text=text, pages=pages)


@router.patch("/api/canvases/{id}", response_model=Whole, responses=COLLIDES)
def edit_canvas(service: Served, key: Driver, id: Name, edit: CanvasEdit) -> Response:
    """Changes that others have made since `base` stay. If any collides with these, nothing is saved."""
    shelf, was = (
        Shelf(service.writer, key.banks),
        {name: well_formed(text) for name, text in edit.was.items()},
    )
    return answer(lambda: shelf.edit(id, edit.base, edit.changes, editor(key), was))


@router.delete("/api/canvases/{id}", status_code=204)
def delete_canvas(service: Served, key: Driver, id: Name) -> None:
    """With all its versions. Below an owner's, a key deletes only those that it made."""
    shelf = Shelf(service.writer, key.banks)
    if [(each.author, each.name) for each in shelf.versions(id, 1, before=2)] != [editor(key)[:2]]:
        require(key, "owner", "delete a canvas that another made")
    shelf.delete(id)


@router.get("/api/canvases/{id}/versions", response_model=Page[VersionInfo])
def list_canvas_versions(
    service: Served, key: Reader, id: Name, cursor: Cursor = None, limit: Limit = 100
) -> object:
    found = Shelf(service.reader, key.banks).versions(id, limit + 1, position(cursor, 2**62))
    return page_of(found, limit, lambda row: row.version)


@router.post("/api/canvases/{id}/restore", response_model=Whole, responses=COLLIDES)
def restore_canvas(service: Served, key: Driver, id: Name, wanted: Restoring) -> Response:
    shelf = Shelf(service.writer, key.banks)
    return answer(lambda: shelf.restore(id, wanted.version, wanted.base, editor(key)))


@router.websocket("/api/canvases/{id}/ws")
async def follow_canvas(socket: WebSocket, service: Served, key: Reader, id: Name) -> None:
    """The whole canvas at once, and after each change. When it is deleted, {"deleted": true}."""
    if len(service.canvas_followers) >= _MOST_FOLLOWERS:
        raise Busy(f"{_MOST_FOLLOWERS} canvases are being followed already. Close one.")
    await socket.accept()
    service.canvas_followers.add(sending := asyncio.create_task(_send_changes(socket, service, key, id)))
    try:
        await until_hung_up(socket, sending)
    finally:
        service.canvas_followers.discard(sending)


async def _send_changes(socket: WebSocket, service: Service, key: Key, id: str) -> None:
    shelf, checked_at = Shelf(service.reader, key.banks), 0.0
    sent: CanvasRow | None = None
    while not service.feed.is_closed:
        try:
            has_changed = await read(service.reader, shelf.head, id) != sent
            if has_changed or time.monotonic() - checked_at > _KEY_CHECK_SECONDS:
                if not await read(service.reader, service.keys.is_valid, key):
                    break
                checked_at = time.monotonic()
            if has_changed:
                canvas = await asyncio.to_thread(shelf.get, id)
                await socket.send_text(msgspec.json.encode(await asyncio.to_thread(as_json, canvas)).decode())
                sent = canvas.row
        except NotFound:
            await socket.send_text('{"deleted":true}')
            break
        except StoreError:  # it outlasts the database's restart
            await asyncio.sleep(1)
        await asyncio.sleep(_POLL_SECONDS)
    await socket.close(1001)


def editor(key: Key) -> Editor:
    """Only an owner's key speaks for the user."""
    return (
        Editor("user", key.name) if key.role == "owner" else Editor("key", f"{key.name} ({key.id})", "other")
    )


def bank_of_new(service: Service, key: Key, bank: str | None, session: str | None) -> str:
    if session is None:
        return bank_for(key, bank)
    found = service.session_to_drive(key, session)
    if bank not in (None, found.bank):
        raise UsageError(f"That session is in the bank {found.bank}. Leave out bank.")
    return found.bank


def answer(change: Callable[[], Canvas]) -> Response:
    try:
        return _json(as_json(change()))
    except Collision as collision:
        refusal = Refusal(409, str(collision), "collision").body
        return _json({**refusal, "keys": collision.keys, "canvas": as_json(collision.current)}, 409)


def as_json(canvas: Canvas) -> dict[str, Any]:
    row, kind = canvas.row, KINDS[canvas.row.kind]
    more = {"parts": canvas.parts, "derived": kind.derived(canvas), "formats": formats_of(row.kind)}
    return with_times({name: getattr(row, name) for name in Listed.model_fields}) | more


def _json(body: object, status: int = 200) -> Response:
    """A sheet has too many cells to be checked against its model on each way out."""
    return Response(msgspec.json.encode(body), status, media_type="application/json")
