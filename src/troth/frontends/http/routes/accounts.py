"""/api/routing and /api/costs."""

from typing import Annotated

from fastapi import APIRouter, Query

from troth.agent import accounts
from troth.frontends.http.routes.traces import get_trace
from troth.frontends.http.service import Owner, Served
from troth.frontends.http.shapes import Cursor, Given, Limit, Page, Shown, position, slice_of
from troth.store.routes import Verdict
from troth.store.spending import Grouping

router = APIRouter(tags=["Models"])

Days = Annotated[int, Query(ge=1, le=10_000, description="Today is the last of them.")]


class Cost(Shown):
    name: str
    calls: int
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int
    cost: float
    saved_by_cache: float
    unpriced_calls: int


class TierRecord(Shown):
    tier: str
    model: str
    turns: int
    succeeded: int
    failed: int
    escalated: int
    good: int
    bad: int


class NewFeedback(Given):
    trace: str
    feedback: Verdict


class Feedback(Shown):
    trace: str
    tier: str
    model: str
    kind: str
    feedback: Verdict


@router.get("/api/costs", response_model=Page[Cost])
def list_costs(
    service: Served,
    _: Owner,
    by: Grouping = "model",
    days: Days = 30,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> object:
    """In dollars, the most lately used first."""
    return slice_of(accounts.spending(service.reader, by, days, position(cursor) + limit + 1), cursor, limit)


@router.get("/api/routing/stats", response_model=Page[TierRecord])
def get_routing_stats(
    service: Served, _: Owner, days: Days = 30, cursor: Cursor = None, limit: Limit = 50
) -> object:
    return slice_of(accounts.routing(service.reader, days), cursor, limit)


@router.post("/api/routing/feedback", response_model=Feedback)
def give_routing_feedback(body: NewFeedback, service: Served, key: Owner) -> object:
    """It replaces what was verified of the turn, and any earlier feedback."""
    return accounts.give_feedback(service.writer, get_trace(body.trace, service, key).id, body.feedback)
