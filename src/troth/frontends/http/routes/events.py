"""/api/events: as pages, as server-sent events, or over a WebSocket."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, WebSocket
from starlette.responses import StreamingResponse

from troth.base.errors import Busy, StoreError
from troth.frontends.http.reading import read
from troth.frontends.http.service import Filter, Reader, Served, Service
from troth.frontends.http.shapes import Cursor, Limit, Page, StreamEvent, page_of, position
from troth.frontends.http.sockets import until_hung_up
from troth.store.keys import Key

router = APIRouter(tags=["Events"])

_MOST_LISTENERS = 1000
_KEEP_ALIVE_SECONDS = 15
_KEY_CHECK_SECONDS = 1
_UNSTORED = ("text_delta", "progress")
_After = Annotated[int | None, Query(ge=0, le=2**62, description="The last `sequence` that was seen.")]


@router.get(
    "/api/events", response_model=Page[StreamEvent], responses={200: {"content": {"text/event-stream": {}}}}
)
async def list_events(
    request: Request,
    service: Served,
    key: Reader,
    session: Filter = None,
    after: _After = None,
    cursor: Cursor = None,
    limit: Limit = 100,
    last_event_id: Annotated[int | None, Header(ge=0, le=2**62)] = None,
) -> object:
    """With Accept: text/event-stream it follows, from `after`, from Last-Event-ID, or from now."""
    after = position(cursor) if cursor else after
    after = after if last_event_id is None else last_event_id
    if "text/event-stream" not in request.headers.get("accept", ""):
        found = await asyncio.to_thread(service.feed.stored, after or 0, 2**62, session, key.banks, limit + 1)
        return page_of(found, limit, lambda event: event["sequence"])
    start = await _start(service, after)
    return StreamingResponse(
        _as_sse(start, _batches(service, key, start, session)),
        media_type="text/event-stream",
        headers={"X-Accel-Buffering": "no"},
    )


@router.websocket("/api/events/ws")
async def follow_events(
    socket: WebSocket, service: Served, key: Reader, session: Filter = None, after: _After = None
) -> None:
    start = await _start(service, after)
    await socket.accept()

    async def send_all() -> None:
        async with aclosing(_batches(service, key, start, session)) as batches:
            async for batch in batches:
                for event in batch:
                    await socket.send_text(json.dumps(event))
        await socket.close(1001)

    await until_hung_up(socket, asyncio.create_task(send_all()))


async def _start(service: Service, after: int | None) -> int:
    if service.feed.listeners >= _MOST_LISTENERS:
        raise Busy(f"{_MOST_LISTENERS:,} event streams are open already. Close one.")
    return await service.feed.newest() if after is None else after


async def _batches(
    service: Service, key: Key, after: int, session: str | None
) -> AsyncGenerator[list[dict[str, Any]], None]:
    """Until the server stops or the key is revoked."""
    checked_at = time.monotonic()
    async with aclosing(service.feed.follow(after, session, key.banks)) as batches:
        async for batch in batches:
            if time.monotonic() - checked_at > _KEY_CHECK_SECONDS:
                with suppress(StoreError):  # then no stored event can be read either
                    if not await read(service.reader, service.keys.is_valid, key):
                        return
                checked_at = time.monotonic()
            yield batch


async def _as_sse(start: int, batches: AsyncGenerator[list[dict[str, Any]], None]) -> AsyncIterator[str]:
    yield f"id: {start}\n\n"  # so that a client can resume before any event has come
    sent_at = time.monotonic()
    async with aclosing(batches):
        async for batch in batches:
            if batch or time.monotonic() - sent_at > _KEEP_ALIVE_SECONDS:
                yield "".join(map(_frame, batch)) or ": waiting\n\n"
                sent_at = time.monotonic()


def _frame(event: dict[str, Any]) -> str:
    id = "" if event["type"] in _UNSTORED else f"id: {event['sequence']}\n"
    return f"{id}event: {event['type']}\ndata: {json.dumps(event)}\n\n"
