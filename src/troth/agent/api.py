"""The public Agent class: turns, for callers that are not asynchronous."""

import asyncio
import os
import queue
import threading
import weakref
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Literal, Self, cast

import msgspec

from troth.agent.opening import TurnRequest, budget_of, known_tools
from troth.agent.turn import run_turn
from troth.base import limits
from troth.base.errors import TrothError, UsageError
from troth.base.events import AnyEvent, ApprovalRequested, AssistantReply, Event, TurnFailed
from troth.base.settings import Level, current_level, load_settings
from troth.base.targets import Tier, tier_named
from troth.base.text import new_id, required_text
from troth.memory.idle import IdleWork
from troth.memory.parts import Parts
from troth.store.database import Database
from troth.trust.approvals import Answer, pending_approval
from troth.trust.commands.workshop import Workshop
from troth.trust.workspace import existing_folder

Folder = str | os.PathLike[str]
Events = Generator[AnyEvent, None, None]


@dataclass(frozen=True)
class Result:
    text: str
    session: str
    status: Literal["replied", "waiting"]
    approval: str | None = None  # the id to answer, when waiting


def standing_request(
    cwd: Folder | None = None,
    *,
    add_dirs: Sequence[Folder] = (),
    session: str | None = None,
    level: Level | None = None,
    max_steps: int | None = None,
    tools: Sequence[str] | None = None,
    max_calls: int | None = None,
    max_seconds: float | None = None,
    max_tokens: int | None = None,
    max_cost: float | None = None,
    tier: Tier | None = None,
    task: str | None = None,
) -> TurnRequest:
    """What all of a session's turns have in common, checked."""
    if cwd is None and session is None:  # a stored session would bring its own folder
        cwd = "."
    name = new_id("s") if session is None else required_text(session, "The session's name", limits.NAME_CHARS)
    return TurnRequest(
        session=name,
        folder=None if cwd is None else str(existing_folder(os.fspath(cwd))),
        added_folders=tuple(str(existing_folder(os.fspath(folder))) for folder in add_dirs),
        level=level,
        max_steps=max_steps,
        tools=None if tools is None else known_tools(tools),
        budget=budget_of(max_calls, max_seconds, max_tokens, max_cost),
        tier=None if tier is None else tier_named(tier),
        task="" if task is None else required_text(task, "The task's name", limits.NAME_CHARS),
    )


class Agent:
    """One session with the agent. Arguments left out come from the settings.

    `approve` is asked about each call above the level. Without it, such a call waits for `answer`.
    `approver` is whom the audit log and receipts name for those answers.
    """

    def __init__(
        self,
        cwd: Folder | None = None,
        *,
        add_dirs: Sequence[Folder] = (),
        session: str | None = None,
        level: Level | None = None,
        max_steps: int | None = None,
        model_url: str | None = None,
        model: str | None = None,
        approve: Callable[[ApprovalRequested], Answer] | None = None,
        approver: str = "program",
        tools: Sequence[str] | None = None,
        max_calls: int | None = None,
        max_seconds: float | None = None,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        tier: Tier | None = None,
        task: str | None = None,
    ) -> None:
        if isinstance(add_dirs, str | os.PathLike):
            raise UsageError("add_dirs must be a list of folders.")
        self._settings = load_settings(level=level, max_steps=max_steps, model_url=model_url, model=model)
        if model or model_url:  # the caller wants this one
            self._settings = msgspec.structs.replace(self._settings, tiers={})
        self._approve = approve
        self._parts = Parts(self._settings)
        self._idle_work = IdleWork(self._parts)
        self._approver = required_text(approver, "approver", limits.NAME_CHARS)
        self._workshop = Workshop(self._settings)
        self._release = weakref.finalize(self, self._workshop.close)  # also at exit
        self._stops: set[Callable[[], None]] = set()  # of the turns under way
        self._request = standing_request(
            cwd,
            add_dirs=add_dirs,
            session=session,
            level=level,
            max_steps=max_steps,
            tools=tools,
            max_calls=max_calls,
            max_seconds=max_seconds,
            max_tokens=max_tokens,
            max_cost=max_cost,
            tier=tier,
            task=task,
        )

    @property
    def session(self) -> str:
        return self._request.session

    def run(self, prompt: str | None = None, *, material: str = "", delegate: bool = False) -> Result:
        """Run a turn to its end. Raises TrothError if it fails."""
        *_, last = self.stream(prompt, material=material, delegate=delegate)
        if isinstance(last, ApprovalRequested):
            return Result(f"Waiting for approval {last.id}. {last.reason}", self.session, "waiting", last.id)
        if isinstance(last, AssistantReply):
            return Result(last.text, self.session, "replied")
        assert isinstance(last, TurnFailed)
        raise TrothError(last.error)

    def stream(self, prompt: str | None = None, *, material: str = "", delegate: bool = False) -> Events:
        """A turn's events. With no prompt, the unfinished turn goes on. Closing the stream cancels it.

        `material` follows the prompt, but is not the user's words: it is not remembered and opens no path.
        With `delegate`, a planner splits the prompt into steps for specialists.
        """
        if prompt is None and not material:
            return self._until_settled(self._request)
        text = required_text(prompt, "The prompt", limits.MESSAGE_CHARS)
        material = material and required_text(material, "The material", limits.MESSAGE_CHARS)
        return self._until_settled(replace(self._request, text=text, material=material, delegates=delegate))

    def answer(self, approval: str, answer: Answer) -> Events:
        """Answer an approval that waits in this session, and carry its turn on, as the events are read."""
        with closing(Database(self._settings.database)) as database:
            owner = pending_approval(database, approval).session
        if owner != self.session:
            raise UsageError(f"Approval {approval} belongs to another session. Use Agent(session={owner!r}).")
        return self._until_settled(
            TurnRequest(session=self.session, answer=(approval, answer, self._approver))
        )

    def close(self) -> None:
        """Cancel a running turn, and end background commands and the browser. The session is kept."""
        for stop in list(self._stops):
            stop()
        self._idle_work.stop()
        self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _until_settled(self, request: TurnRequest) -> Events:
        while True:
            last = yield from self._events(request)
            if not (isinstance(last, ApprovalRequested) and self._approve):
                return
            request = TurnRequest(session=self.session, answer=(last.id, self._approve(last), self._approver))

    def _events(self, request: TurnRequest) -> Generator[AnyEvent, None, Event | None]:
        if not self._release.alive:
            raise UsageError(
                f"This agent is closed. Agent(session={self.session!r}) goes on with its session."
            )
        # The turn has a thread of its own, so this also works where an event loop is already running.
        inbox: queue.SimpleQueue[Event | BaseException | None] = queue.SimpleQueue()
        loop = asyncio.new_event_loop()
        task = loop.create_task(run_turn(request, self._parts, self._workshop, inbox.put))

        def work() -> None:
            try:
                with asyncio.Runner(loop_factory=lambda: loop) as runner:
                    runner.get_loop().run_until_complete(task)
                inbox.put(None)
            except BaseException as error:
                inbox.put(error)

        def stop() -> None:
            with suppress(RuntimeError):  # the loop has closed: the turn is over
                loop.call_soon_threadsafe(task.cancel)
            worker.join()

        worker = threading.Thread(target=work, daemon=True)
        self._idle_work.stop()
        worker.start()
        self._stops.add(stop)
        last = None
        try:
            while (item := inbox.get()) is not None:
                if isinstance(item, BaseException):
                    raise item
                yield (last := cast(AnyEvent, item))
        finally:
            stop()
            self._stops.discard(stop)
        if (
            isinstance(last, AssistantReply)
            and self._release.alive
            and (self._request.level or current_level(self._settings)) != "student"
        ):
            self._idle_work.start()
        return last
