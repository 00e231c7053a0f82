"""/api/approvals and /api/grants."""

import asyncio
import json
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field, field_validator

from troth.agent.opening import TurnRequest
from troth.agent.session import Session
from troth.base.errors import NotFound
from troth.base.settings import LEVELS, Level
from troth.frontends.http.errors import Refusal
from troth.frontends.http.routes.sessions import QUEUED, run_turn
from troth.frontends.http.service import Driver, Filter, Name, Owner, Reader, Served, Service, require
from troth.frontends.http.shapes import Cursor, Given, Limit, Page, Shown, Time, TurnResult, slice_of
from troth.store import approvals as stored
from troth.store.keys import Key
from troth.store.sessions import SessionStore
from troth.trust.approvals import Answer

router = APIRouter(tags=["Approvals"])


class Approval(Shown):
    id: str
    session: str
    tool: str
    arguments: dict[str, Any]
    reason: str
    preview: str = Field(description="The exact diff or command.")
    always: str = Field(description="What that answer would cover; empty where it is not on offer.")
    status: Literal["pending", "allowed", "denied", "lapsed"]
    asked_at: Time

    @field_validator("arguments", mode="before")
    @classmethod
    def _decoded(cls, value: object) -> object:
        return json.loads(value) if isinstance(value, str) else value


class Verdict(Given):
    answer: Answer
    wait: bool = True


class Grant(Shown):
    id: str
    workspace: str
    kind: str


@router.get("/api/approvals", response_model=Page[Approval])
def list_approvals(
    service: Served, key: Reader, session: Filter = None, cursor: Cursor = None, limit: Limit = 50
) -> object:
    """Those that wait, oldest first."""
    answered = _answers_under_way(service)
    waiting = [each for each in stored.ApprovalStore(service.reader).pending() if each.id not in answered]
    return slice_of(
        [each for each in waiting if session in (None, each.session) and service.may_see(key, each.session)],
        cursor,
        limit,
    )


@router.get("/api/approvals/{id}", response_model=Approval)
def get_approval(id: Name, service: Served, key: Reader) -> object:
    return _found(service, key, id)


@router.post("/api/approvals/{id}", responses=QUEUED)
async def answer_approval(
    id: Name, body: Verdict, request: Request, response: Response, service: Served, key: Driver
) -> TurnResult:
    """Answers it, and carries its turn on. Only an owner can allow."""
    if body.answer != "no":
        require(key, "owner", "allow a call")
    approval = await asyncio.to_thread(_found, service, key, id)
    session = await asyncio.to_thread(service.session_to_drive, key, approval.session)
    level = None if key.role == "owner" else await asyncio.to_thread(_capped, service, session.name)
    # From here, nothing is awaited until this answer is queued.
    status = _answers_under_way(service).get(id, approval.status)
    if status != "pending":
        raise Refusal(409, f"Approval {id} is no longer waiting: it is {status}.", "answered")
    if body.answer == "always" and not approval.always:
        raise Refusal(400, "This kind of call asks every time. Allow it once instead.", "invalid", "answer")
    wanted = TurnRequest(
        session=session.name, answer=(id, body.answer, key.name), bank=session.bank, level=level
    )
    return await run_turn(wanted, body.wait, service, request, response)


@router.get("/api/grants", response_model=Page[Grant])
def list_grants(service: Served, _: Owner, cursor: Cursor = None, limit: Limit = 50) -> object:
    """What was allowed always."""
    return slice_of(stored.ApprovalStore(service.reader).grants(), cursor, limit)


@router.delete("/api/grants/{id}", status_code=204)
def revoke_grant(id: Name, service: Served, _: Owner) -> None:
    if not stored.ApprovalStore(service.writer).revoke(id):
        raise NotFound("There is no such grant. GET /api/grants lists them.")


def _capped(service: Service, name: str) -> Level:
    session = Session.load(SessionStore(service.reader), name)
    return min(session.setup.level if session else service.level, service.level, key=LEVELS.index)


def _answers_under_way(service: Service) -> dict[str, stored.ApprovalStatus]:
    """An answer is stored only once its turn has begun. It stands from when it was given."""
    answers = (turn.request.answer for turn in service.engine.turns() if not turn.summary.trace)
    return {each[0]: "denied" if each[1] == "no" else "allowed" for each in answers if each}


def _found(service: Service, key: Key, id: str) -> stored.Approval:
    under_way = _answers_under_way(service).get(id)
    approval = stored.ApprovalStore(service.reader).get(id)
    if approval is None or not service.may_see(key, approval.session):
        raise NotFound("There is no such approval for this key. GET /api/approvals lists those that wait.")
    return approval._replace(status=under_way) if under_way and approval.status == "pending" else approval
