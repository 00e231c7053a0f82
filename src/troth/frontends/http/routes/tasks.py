"""/api/tasks, their inbox, and /api/hooks."""

import asyncio
import math
from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from troth.agenda import firing
from troth.agenda.authority import Authority
from troth.agenda.book import Book, schedule_from
from troth.agenda.task import run_as_json
from troth.agenda.webhooks import BadSignature
from troth.agent.opening import budget_of, known_tools
from troth.base import limits
from troth.base.settings import Level
from troth.base.targets import Tier
from troth.frontends.http.errors import Refusal
from troth.frontends.http.routes.sessions import Count
from troth.frontends.http.service import Driver, Name, Owner, Reader, Served, Service, bank_for, require
from troth.frontends.http.shapes import Cursor, Given, Label, Limit, Page, Shown, Time, page_of, position
from troth.store.inbox import Inbox, Kind
from troth.store.keys import Key
from troth.store.task_runs import Cause, RunStatus
from troth.store.tasks import Missed, TaskStatus
from troth.trust.workspace import existing_folder

router = APIRouter(tags=["Tasks"])


class Task(BaseModel):
    id: str
    name: str | None
    kind: Literal["turn", "reminder"]
    prompt: str
    status: TaskStatus
    note: str = Field(description="Why it paused itself.")
    bank: str
    schedule: str = Field(description="In words.")
    tz: str
    webhook: str | None
    next_times: list[Time]
    missed: Missed
    quiet: bool
    failures: int = Field(description="In a row.")
    made_by: Literal["user", "key", "model"]
    level: Level
    workspace: str
    created_at: Time


class AddedTask(Task):
    secret: str | None = Field(description="Signs a webhook's requests. It is not shown again.")


class NewTask(Given):
    """With exactly one of cron, every, at and webhook."""

    prompt: Annotated[str, Field(min_length=1, max_length=limits.TASK_PROMPT_CHARS)]
    cron: Annotated[str, Field(max_length=500)] | None = None
    every: Label | None = None
    at: Label | None = None
    webhook: Label | None = None
    tz: Label | None = Field(None, description="Default: the server's.")
    name: Label | None = None
    kind: Literal["turn", "reminder"] = "turn"
    missed: Missed = "once"
    quiet: bool = False
    bank: Label | None = None
    workspace: str | None = Field(None, max_length=4096, description="For an owner. Default: the server's.")
    level: Level | None = None
    tools: list[Label] | None = Field(None, max_length=200)
    tier: Tier | None = None
    max_steps: Count | None = None
    max_seconds: Count | None = None
    max_cost: Annotated[float, Field(gt=0, le=10**9)] | None = None


class TaskRun(BaseModel):
    id: str = Field(description="Also the name of its session.")
    task: str
    cause: Cause
    status: RunStatus
    missed: int = Field(description="How many due times it stands for, where they did not each get a run.")
    note: str
    text: str = Field(description="The reply, the error, or the question.")
    approval: str | None
    due_at: Time
    started_at: Time | None
    ended_at: Time | None


class InboxMessage(Shown):
    number: int
    at: Time
    kind: Kind
    task: str
    title: str
    text: str
    bank: str
    session: str | None
    approval: str | None
    is_seen: bool


class Seen(Given):
    numbers: list[Annotated[int, Field(ge=1, le=2**62)]] = Field(max_length=limits.INBOX_KEPT)


class Delivery(Shown):
    task: str
    run: str
    is_repeat: bool


@router.get("/api/tasks", response_model=Page[Task])
def list_tasks(
    service: Served, key: Reader, all: bool = False, cursor: Cursor = None, limit: Limit = 50
) -> object:
    """Newest first. `all` adds those that are done or cancelled."""
    found = _reading(service, key).newest(not all, limit + 1, float(cursor or math.inf))
    return page_of(found, limit, lambda task: task.row.created_at) | {
        "items": [task.as_json() for task in found[:limit]]
    }


@router.post("/api/tasks", response_model=AddedTask, status_code=201)
def add_task(body: NewTask, service: Served, key: Driver) -> object:
    """It runs with no more authority than this key has, and pauses if the key is revoked."""
    if body.workspace is not None:
        require(key, "owner", "choose a workspace")
    authority = Authority(
        maker="key",
        is_owners=key.role == "owner",
        key=key.id if key in service.keys.every() else None,
        workspace=str(existing_folder(body.workspace or service.workspace)),
        level=service.level_for(key, body.level),
        tools=None if body.tools is None else known_tools(body.tools),
        max_steps=body.max_steps,
        budget=msgspec.to_builtins(budget_of(None, body.max_seconds, None, body.max_cost) or {}),
        tier=body.tier,
    )
    added = Book(service.writer, service.settings, key.banks).add(
        body.prompt,
        schedule_from(body.cron, body.every, body.at, body.webhook, body.tz),
        authority,
        bank_for(key, body.bank),
        name=body.name,
        webhook=body.webhook,
        missed=body.missed,
        is_reminder=body.kind == "reminder",
        is_quiet=body.quiet,
    )
    return added.as_json() | {"secret": added.row.secret}


@router.get("/api/tasks/{id}", response_model=Task)
def get_task(id: Name, service: Served, key: Reader) -> object:
    """By its id or its name."""
    return _reading(service, key).find(id).as_json()


@router.get("/api/tasks/{id}/runs", response_model=Page[TaskRun])
def list_task_runs(
    id: Name, service: Served, key: Reader, cursor: Cursor = None, limit: Limit = 50
) -> object:
    """Newest first."""
    book = _reading(service, key)
    found = book.runs.history(book.find(id).id, limit + 1, position(cursor, 2**62))
    return page_of(found, limit, lambda run: run.number) | {"items": list(map(run_as_json, found[:limit]))}


@router.post("/api/tasks/{id}/run", response_model=TaskRun, status_code=202)
def run_task(id: Name, service: Served, key: Driver) -> object:
    """Queues a run now. 409 while one is open."""
    return run_as_json(_changing(service, key, id).run_now(id))


@router.post("/api/tasks/{id}/pause", response_model=Task)
def pause_task(id: Name, service: Served, key: Driver) -> object:
    return _changing(service, key, id).pause(id).as_json()


@router.post("/api/tasks/{id}/resume", response_model=Task)
def resume_task(id: Name, service: Served, key: Driver) -> object:
    return _changing(service, key, id).resume(id).as_json()


@router.post("/api/tasks/{id}/cancel", response_model=Task)
def cancel_task(id: Name, service: Served, key: Driver) -> object:
    """For good. Its history stays."""
    return _changing(service, key, id).cancel(id).as_json()


@router.get("/api/inbox", response_model=Page[InboxMessage])
def list_inbox(
    service: Served, key: Reader, unseen: bool = False, cursor: Cursor = None, limit: Limit = 50
) -> object:
    """What tasks have to tell, newest first."""
    found = Inbox(service.reader).newest(limit + 1, key.banks, unseen, position(cursor, 2**62))
    return page_of(found, limit, lambda message: message.number)


@router.post("/api/inbox/seen", status_code=204)
def mark_inbox_seen(body: Seen, service: Served, _: Owner) -> None:
    Inbox(service.writer).mark_seen(body.numbers)


@router.post(
    "/api/hooks/{name}",
    response_model=Delivery,
    status_code=202,
    responses={200: {"model": Delivery, "description": "A repeat, which starts nothing"}},
    openapi_extra={"security": []},
)
async def call_webhook(name: Name, request: Request, response: Response, service: Served) -> object:
    """Takes a signature in place of a key: that of Standard Webhooks, or GitHub's."""
    body = await request.body()
    try:
        delivery = await asyncio.to_thread(firing.deliver, service.writer, name, request.headers, body)
    except BadSignature as error:
        raise Refusal(401, str(error), "bad_signature") from error
    response.status_code = 200 if delivery.is_repeat else 202
    return delivery


def _reading(service: Service, key: Key) -> Book:
    return Book(service.reader, service.settings, key.banks)


def _changing(service: Service, key: Key, id: str) -> Book:
    """Another's task may have more authority than this key."""
    if _reading(service, key).find(id).authority.key != key.id:
        require(key, "owner", "change a task that it did not make")
    return Book(service.writer, service.settings, key.banks)
