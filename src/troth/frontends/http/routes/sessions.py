"""/api/sessions: making them, reading them, and running their turns."""

import asyncio
import math
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from troth.agent.opening import TurnRequest, budget_of, known_tools
from troth.base import limits
from troth.base.settings import Level
from troth.base.targets import Tier
from troth.base.text import new_id, required_text
from troth.frontends.http.errors import Refusal
from troth.frontends.http.service import (
    Driver,
    Filter,
    Name,
    Owner,
    Reader,
    Served,
    Service,
    bank_for,
    require,
)
from troth.frontends.http.shapes import (
    SESSION_NAME,
    Cursor,
    Given,
    Label,
    Limit,
    Page,
    Shown,
    Text,
    Time,
    TurnResult,
    page_of,
    position,
)
from troth.store.conversations import Conversations
from troth.store.sessions import SessionStore
from troth.store.task_runs import TaskRunStore
from troth.trust.supervision import Supervisor
from troth.trust.workspace import existing_folder

router = APIRouter(tags=["Sessions"])

_WORDS_SEARCHED = 8

Count = Annotated[int, Field(ge=1, le=10**9)]
QUEUED: dict[int | str, dict[str, Any]] = {202: {"model": TurnResult, "description": "With wait false"}}


class Session(Shown):
    name: str
    workspace: str
    bank: str
    created_at: Time
    updated_at: Time
    turns: int
    status: str | None = Field(description="Of the newest turn.")


class Chat(Shown):
    name: str
    title: str = Field(description="Its first message, shortened.")
    status: str = Field(description="Of the newest turn.")
    updated_at: Time


class NewSession(Given):
    name: str | None = Field(None, pattern=SESSION_NAME, max_length=limits.NAME_CHARS)
    workspace: str | None = Field(None, max_length=4096, description="For an owner. Default: the server's.")
    bank: Label | None = None


class NewMessage(Given):
    text: Text | None = Field(None, description="Without it, the session's unfinished turn goes on.")
    material: Text | None = Field(None, description="Text that goes with it, but is not the user's words.")
    wait: bool = Field(True, description="If false, the turn is queued, and its events tell the rest.")
    level: Level | None = None
    tools: list[Label] | None = Field(None, max_length=200)
    max_steps: Count | None = None
    max_calls: Count | None = None
    max_seconds: Count | None = None
    max_tokens: Count | None = None
    max_cost: Annotated[float, Field(gt=0, le=10**9)] | None = None
    tier: Tier | None = None


class Call(BaseModel):
    id: str
    name: str
    arguments: dict[str, Any]


class Message(BaseModel):
    position: int
    type: Literal["user", "assistant", "result", "correction", "compaction"]
    text: str = ""
    calls: list[Call] = []
    call: str | None = None
    tool: str | None = None
    status: str | None = None


class Cancelled(BaseModel):
    turns: int


@router.get("/api/sessions", response_model=Page[Session])
def list_sessions(service: Served, key: Reader, cursor: Cursor = None, limit: Limit = 50) -> object:
    """Newest first."""
    found = SessionStore(service.reader).newest(key.banks, float(cursor or math.inf), limit + 1)
    return page_of(found, limit, lambda session: session.created_at)


@router.get("/api/chats", response_model=Page[Chat])
def list_chats(
    service: Served, key: Reader, search: Filter = None, cursor: Cursor = None, limit: Limit = 50
) -> object:
    """The sessions with a turn, but no task's, most lately used first. They hold each word of `search`."""
    words = (search or "").split()[:_WORDS_SEARCHED]
    found = Conversations(service.reader).chats(key.banks, words, float(cursor or math.inf), limit + 1)
    return page_of(found, limit, lambda chat: chat.updated_at)


@router.post("/api/sessions", response_model=Session, status_code=201)
def create_session(service: Served, key: Driver, body: NewSession | None = None) -> object:
    body = body or NewSession.model_validate({})
    if body.workspace is not None:
        require(key, "owner", "choose a workspace")
    if body.name and SessionStore(service.reader).info(body.name):
        raise Refusal(
            409, f"The name {body.name} is taken. Choose another, or leave it out.", "exists", "name"
        )
    workspace = body.workspace and str(existing_folder(body.workspace))
    return service.open_session(key, body.name or new_id("s"), bank_for(key, body.bank), workspace)


@router.get("/api/sessions/{name}", response_model=Session)
def get_session(name: Name, service: Served, key: Reader) -> object:
    return service.session(key, name)


@router.delete("/api/sessions/{name}", status_code=204)
def delete_session(name: Name, service: Served, key: Owner) -> None:
    """With its messages, traces and approvals. What memory took from it stays."""
    service.session(key, name)
    if service.engine.turns(name) or any(run.session == name for run in Supervisor(service.writer).live()):
        raise Refusal(409, "That session is running. Cancel its turn first.", "running")
    if (run := TaskRunStore(service.reader).get(name)) and not run.ended_at:  # it would start again
        raise Refusal(
            409, f"That session is an open run of task {run.task}. Cancel the task first.", "running"
        )
    SessionStore(service.writer).delete(name)


@router.get("/api/sessions/{name}/messages", response_model=Page[Message])
def list_messages(
    name: Name, service: Served, key: Reader, cursor: Cursor = None, limit: Limit = 50
) -> object:
    """Oldest first."""
    start = position(cursor)
    bodies = SessionStore(service.reader).messages(service.session(key, name).name, start, limit + 1)
    found = [msgspec.json.decode(body) | {"position": at} for at, body in enumerate(bodies, start)]
    return page_of(found, limit, lambda message: message["position"] + 1)


@router.post("/api/sessions/{name}/messages", responses=QUEUED)
async def send_message(
    name: Name, body: NewMessage, request: Request, response: Response, service: Served, key: Driver
) -> TurnResult:
    """Runs a turn, after any that are queued in the session."""
    session = await asyncio.to_thread(service.session_to_drive, key, name)
    if body.text is None:  # it may have been begun with limits that this key must not lift
        require(key, "owner", "carry a turn on without a message")
    wanted = TurnRequest(
        session=name,
        text=body.text and required_text(body.text, "text", limits.MESSAGE_CHARS),
        material=body.material or "",
        is_owners=key.role == "owner",
        bank=session.bank,
        level=service.level_for(key, body.level) if body.text or body.level else None,
        max_steps=body.max_steps,
        tools=None if body.tools is None else known_tools(body.tools),
        budget=budget_of(body.max_calls, body.max_seconds, body.max_tokens, body.max_cost),
        tier=body.tier,
    )
    return await run_turn(wanted, body.wait, service, request, response)


@router.post("/api/sessions/{name}/cancel")
async def cancel_turns(name: Name, service: Served, key: Driver) -> Cancelled:
    """Ends the session's turn wherever it runs, and those queued here. It is no strike against the level."""
    await asyncio.to_thread(service.session_to_drive, key, name)
    turns = service.engine.cancel_all(name)
    await asyncio.gather(*(asyncio.wrap_future(turn.done) for turn in turns), return_exceptions=True)
    elsewhere = await asyncio.to_thread(Supervisor(service.writer).ask_to_stop, name)
    return Cancelled(turns=len(turns) + elsewhere)


async def run_turn(
    wanted: TurnRequest, waits: bool, service: Service, request: Request, response: Response
) -> TurnResult:
    turn = service.engine.submit(wanted)
    if waits:
        return TurnResult.of(await service.outcome(turn, request))
    response.status_code = 202
    return TurnResult.model_validate(
        {"session": wanted.session, "trace": turn.request.trace, "status": "queued"}
    )
