"""Wiring one turn together, and seeing that it always ends with an event that says how."""

import asyncio
import secrets
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial

import msgspec

from troth.agent.intake import take_in
from troth.agent.learning import learn_from_turn
from troth.agent.loop import Ending, Loop
from troth.agent.prompt import build_prefix
from troth.agent.recollection import Recollection, recollect
from troth.agent.session import Amounts, Session, Setup, held
from troth.agent.trace import Recorder
from troth.agent.wiring import wire
from troth.base.errors import StoreError, TrothError, UsageError, describe_os_error
from troth.base.events import Emit, Notice, TurnFailed, TurnResumed, TurnStarted
from troth.base.masking import Masker
from troth.base.settings import Level, Settings, current_level
from troth.base.text import new_id
from troth.base.threads import in_background
from troth.memory.bank import Bank
from troth.memory.parts import Parts
from troth.memory.tables import AGENTS_BANK
from troth.models.chat import ChatModel, UserMessage
from troth.models.connect import connect
from troth.store.approvals import ApprovalStore
from troth.store.database import Database
from troth.store.runs import RunStore
from troth.store.sessions import SessionStore
from troth.store.traces import TraceStore
from troth.tools.registry import Registry
from troth.trust.approvals import Answer, record_answer
from troth.trust.audit import digest_of
from troth.trust.commands.workshop import Workshop
from troth.trust.provenance import Provenance
from troth.trust.workspace import Workspace

_NEVER_APPROVED = "Not run. By policy this needs the user's approval, and none was given."
_NEVER_RAN = "Not run: the turn was stopped before this call."
_CORRECTED = "Not run: the user sent a correction first."


@dataclass(frozen=True, kw_only=True)
class TurnRequest:
    """With neither `text` nor `answer`, the session's unfinished turn goes on. None means "not given"."""

    session: str
    text: str | None = None
    material: str = ""
    answer: tuple[str, Answer, str] | None = None  # to which approval, what, and from whom
    folder: str | None = None
    added_folders: tuple[str, ...] = ()
    level: Level | None = None
    max_steps: int | None = None
    tools: list[str] | None = None
    budget: Amounts | None = None


async def run_turn(request: TurnRequest, parts: Parts, workshop: Workshop, deliver: Emit) -> None:
    """Raises only for wrong usage. The last event is a reply, a request for approval, or a failure."""
    settings = parts.settings
    try:
        with held(settings, request.session), closing(Database(settings.database)) as database:
            await _Turn(request, parts, workshop, database, deliver).run()
    except UsageError:
        raise
    except (TrothError, OSError) as error:
        deliver(TurnFailed(_describe(error), session=request.session))


class _Turn:
    def __init__(
        self, request: TurnRequest, parts: Parts, workshop: Workshop, database: Database, deliver: Emit
    ) -> None:
        self._request, self._database, self._workshop = request, database, workshop
        self._settings = settings = parts.settings
        sessions = SessionStore(database)
        memory, registry = Bank(database, AGENTS_BANK, parts, lambda event: self._emit(event)), Registry()
        self._recalled = Recollection()
        stored = Session.load(sessions, request.session)
        if request.text is None and (stored is None or stored.is_finished()):
            raise UsageError(f"Session {request.session} has no unfinished turn. Give a prompt.")

        if request.answer and stored:  # first, so that a denial holds even if the workspace is gone
            record_answer(database, *request.answer, stored.workspace)
        if request.text is None and stored and request.folder not in (None, stored.workspace):
            raise UsageError(
                f"The unfinished turn belongs in {stored.workspace}. Leave out --cwd, or give a prompt."
            )

        kept_folders = stored.setup.added_folders if stored and not request.folder else []
        folder = request.folder or (stored.workspace if stored else ".")
        workspace = Workspace(folder, [*dict.fromkeys([*kept_folders, *request.added_folders])], settings)
        setup = _setup(request, settings, stored, workspace)
        masker = Masker(setup.salt, settings.keys, workshop.typed_secrets)
        self._text = request.text and masker.mask_typed(request.text)
        if self._text:
            setup.unsent.append(UserMessage(self._text, material=masker.mask(request.material)))
        prefix = stored.prefix if stored else build_prefix(registry, memory.tables, str(workspace.root))
        if not stored:
            prefix = msgspec.structs.replace(prefix, standing=Masker("", settings.keys).mask(prefix.standing))
        self._session = session = stored or Session(sessions, request.session, "", prefix, setup)
        session.workspace, session.setup = str(workspace.root), setup

        self._emit = Recorder(TraceStore(database), session.name, setup.turn, masker, deliver)
        self._wired = wire(session, workspace, database, memory, registry, workshop, masker, self._emit)
        self._context = self._wired.context

    async def run(self) -> None:
        steering = self._wired.steering
        try:
            self._begin()
            async with steering.supervised():
                ending = await self._converse()
        except asyncio.CancelledError:
            ending = steering.ending or TurnFailed(
                "Interrupted. The session is kept: `troth run --continue` goes on.", "cancelled"
            )
        except StoreError:
            raise
        except UsageError:
            TraceStore(self._database).set_status(self._session.setup.turn, "error")
            raise
        except (TrothError, OSError) as error:
            ending = TurnFailed(_describe(error))
        self._close_books()
        self._emit.end(ending)
        if self._session.setup.level != "student":
            learn_from_turn(self._session, self._context, ending, self._recalled.hits, self._recalled.trace)

    def _begin(self) -> None:
        session, approvals = self._session, ApprovalStore(self._database)
        with self._database.transaction():
            session.save()
            self._emit.begin(self._text)
            if not session.messages and session.prefix.standing:
                self._wired.audit.add("memory", served=[digest_of(session.prefix.standing)])
        turn = session.setup.turn
        self._emit(TurnResumed(turn) if self._text is None else TurnStarted(turn, self._text))
        if not session.setup.unsent:
            return
        was_waiting = any(approval.status == "pending" for approval in approvals.in_session(session.name))
        approvals.lapse(session.name)
        self._wired.calls.abandon(*(("denied", _NEVER_APPROVED) if was_waiting else ("error", _NEVER_RAN)))

    async def _converse(self) -> Ending:
        session, wired = self._session, self._wired
        opens_session = not session.messages
        model = await connect(self._settings, self._emit)
        try:
            while True:
                await self._take_in_words(model)
                loop = Loop(session, model, wired.calls, self._context, wired.steering, self._emit)
                if ending := await loop.run(opens_session):
                    return ending
                opens_session = False
        finally:
            with suppress(asyncio.CancelledError):
                await model.close()

    async def _take_in_words(self, model: ChatModel) -> None:
        session, context = self._session, self._context
        with self._database.transaction():
            if corrections := RunStore(self._database).take_corrections(session.name):
                session.setup.unsent[:0] = [UserMessage(context.masker.mask(text)) for text in corrections]
                ApprovalStore(self._database).lapse(session.name)
                self._wired.calls.abandon("error", _CORRECTED)
                session.save()
        for text in corrections:
            self._emit(Notice(f"Corrected from another terminal: {text}"))
        while unsent := session.setup.unsent:
            self._recalled = await in_background(
                partial(recollect, unsent[0].text, session, model, context.memory)
            )
            with self._database.transaction():
                take_in(unsent.pop(0), self._recalled, session, model, context, self._emit)
                session.save()
        for message in session.messages:
            if isinstance(message, UserMessage):
                context.gate.named.take(context.masker.with_typed(message.text), context.workspace)

    def _close_books(self) -> None:
        self._session.save()
        self._workshop.end_turn(self._session.workspace)
        while self._workshop.background.warnings:
            self._emit(Notice(self._workshop.background.warnings.pop(0), "warning"))
        if proposal := self._wired.standing.new_proposal():
            self._emit(Notice(proposal))
        self._wired.audit.anchor(self._settings.home)


def _setup(request: TurnRequest, settings: Settings, stored: Session | None, workspace: Workspace) -> Setup:
    """A new turn takes today's settings; one that goes on keeps those it began with."""
    added = [str(folder) for folder in workspace.added]
    if request.text is not None or stored is None:
        return Setup(
            added_folders=added,
            level=request.level or current_level(settings),
            max_steps=settings.max_steps,
            turn=new_id("t"),
            unsent=stored.setup.unsent if stored else [],
            described=stored.setup.described if stored else [],
            spoken_at=time.time(),
            tools=request.tools,
            budget=request.budget or Amounts(),
            provenance=msgspec.structs.replace(stored.setup.provenance, deletions=0)
            if stored
            else Provenance(),
            salt=stored.setup.salt if stored else secrets.token_hex(16),
        )
    return msgspec.structs.replace(
        stored.setup,
        added_folders=added,
        level=request.level or stored.setup.level,
        max_steps=request.max_steps or stored.setup.max_steps,
        counted_from=stored.setup.counted_from if request.answer else len(stored.messages),
        tools=stored.setup.tools if request.tools is None else request.tools,
        budget=request.budget or stored.setup.budget,
        spent=stored.setup.spent if request.answer else Amounts(),
    )


def _describe(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{describe_os_error(error)}. `troth doctor` checks the set-up."
    return str(error)
