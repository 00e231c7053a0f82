"""/api/traces: past turns."""

import math

from fastapi import APIRouter

from troth.agent.trace import event_from
from troth.base.errors import NotFound
from troth.frontends.http.service import Filter, Name, Reader, Served
from troth.frontends.http.shapes import Cursor, Limit, Page, Shown, StreamEvent, Time, page_of, position
from troth.store.traces import TraceStore, TurnRow

router = APIRouter(tags=["Traces"])


class Trace(Shown):
    id: str
    session: str
    text: str
    status: str
    started_at: Time


@router.get("/api/traces", response_model=Page[Trace])
def list_traces(
    service: Served, key: Reader, session: Filter = None, cursor: Cursor = None, limit: Limit = 50
) -> object:
    """Newest first."""
    found = TraceStore(service.reader).newest(limit + 1, session, key.banks, float(cursor or math.inf))
    return page_of(found, limit, lambda turn: turn.started_at)


@router.get("/api/traces/{id}", response_model=Trace)
def get_trace(id: Name, service: Served, key: Reader) -> TurnRow:
    turn = TraceStore(service.reader).get(id)
    if turn is None or not service.may_see(key, turn.session):
        raise NotFound("There is no such trace for this key. GET /api/traces lists them.")
    return turn


@router.get("/api/traces/{id}/events", response_model=Page[StreamEvent])
def list_trace_events(
    id: Name, service: Served, key: Reader, cursor: Cursor = None, limit: Limit = 100
) -> object:
    rows = TraceStore(service.reader).events(get_trace(id, service, key).id, position(cursor), limit + 1)
    return page_of(list(map(event_from, rows)), limit, lambda event: event["sequence"])
