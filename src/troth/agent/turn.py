"""Wiring one turn together, and seeing that it always ends with an event that says how."""

import asyncio
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial

import msgspec

from troth.agent.calls import Calls
from troth.agent.intake import take_in
from troth.agent.learning import learn_from_turn
from troth.agent.loop import Ending, Loop
from troth.agent.prompt import build_prefix
from troth.agent.recollection import Recollection, recollect
from troth.agent.session import Session, Setup, held
from troth.agent.trace import Recorder
from troth.base import limits
from troth.base.errors import StoreError, TrothError, UsageError, describe_os_error
from troth.base.events import (
    Emit,
    TurnFailed,
    TurnResumed,
    TurnStarted,
)
from troth.base.settings import Level, Settings
from troth.base.text import new_id
from troth.base.threads import in_background
from troth.memory.bank import Bank
from troth.memory.parts import Parts
from troth.memory.tables import AGENTS_BANK
from troth.models.chat import UserMessage
from troth.models.connect import connect
from troth.store.approvals import ApprovalStore
from troth.store.changes import ChangeStore
from troth.store.database import Database
from troth.store.sessions import SessionStore
from troth.store.traces import TraceStore
from troth.tools.paging import Pager
from troth.tools.registry import Registry
from troth.tools.tool import Context
from troth.trust.approvals import Answer, record_answer
from troth.trust.gate import Gate
from troth.trust.undo import Journal
from troth.trust.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class TurnRequest:
    """With neither `text` nor `answer`, the session's unfinished turn goes on. None means "not given"."""

    session: str
    text: str | None = None
    material: str = ""
    answer: tuple[str, Answer] | None = None
    folder: str | None = None
    added_folders: tuple[str, ...] = ()
    level: Level | None = None
    max_steps: int | None = None


async def run_turn(request: TurnRequest, settings: Settings, parts: Parts, deliver: Emit) -> None:
    """Raises only for wrong usage. The last event is a reply, a request for approval, or a failure."""
    try:
        with held(settings, request.session), closing(Database(settings.database)) as database:
            await _Turn(request, settings, parts, database, deliver).run()
    except UsageError:
        raise
    except (TrothError, OSError) as error:
        deliver(TurnFailed(_describe(error), session=request.session))


class _Turn:
    def __init__(
        self, request: TurnRequest, settings: Settings, parts: Parts, database: Database, deliver: Emit
    ) -> None:
        self._request, self._settings, self._database = request, settings, database
        self._sessions, self._approvals = SessionStore(database), ApprovalStore(database)
        memory, registry = Bank(database, AGENTS_BANK, parts, lambda event: self._emit(event)), Registry()
        self._recalled = Recollection()
        stored = Session.load(self._sessions, request.session)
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
        self._session = session = stored or Session(
            self._sessions,
            request.session,
            "",
            build_prefix(registry, memory.tables, str(workspace.root)),
            setup,
        )
        session.workspace, session.setup = str(workspace.root), setup

        self._emit = Recorder(TraceStore(database), session.name, setup.turn, deliver)
        self._gate = Gate(workspace, setup.level, session.name, self._approvals)
        self._context = Context(
            workspace=workspace,
            journal=Journal(ChangeStore(database), workspace.root, setup.turn),
            memory=memory,
            pager=Pager(self._sessions, session.name, limits.RESULT_CHARS_SHOWN),
            registry=registry,
            session=session.name,
            episode=setup.episode,
            shell_timeout=settings.shell_timeout,
        )
        self._calls = Calls(session, self._sessions, self._gate, self._context, self._emit)

    async def run(self) -> None:
        self._begin()
        try:
            ending = await self._converse()
        except asyncio.CancelledError:
            ending = TurnFailed(
                "Interrupted. The session is kept: `troth run --continue` goes on.", "cancelled"
            )
        except StoreError:
            raise
        except UsageError:
            TraceStore(self._database).set_status(self._session.setup.turn, "error")
            raise
        except (TrothError, OSError) as error:
            ending = TurnFailed(_describe(error))
        self._emit.end(ending)
        if self._session.setup.level != "student":
            learn_from_turn(self._session, self._context, ending, self._recalled.hits, self._recalled.trace)

    def _begin(self) -> None:
        request, session = self._request, self._session
        with self._database.transaction():
            session.save()
            self._emit.begin(request.text)
        turn = session.setup.turn
        self._emit(TurnResumed(turn) if request.text is None else TurnStarted(turn, request.text))
        if not session.setup.unsent:
            return
        waiting = any(approval.status == "pending" for approval in self._approvals.in_session(session.name))
        self._approvals.lapse(session.name)
        self._calls.abandon(awaited_approval=waiting)

    async def _converse(self) -> Ending:
        session = self._session
        opens_session = not session.messages
        model = await connect(self._settings, self._emit)
        try:
            while unsent := session.setup.unsent:
                recall = partial(recollect, unsent[0].text, session, model, self._context.memory)
                self._recalled = await in_background(recall)
                with self._database.transaction():
                    take_in(unsent.pop(0), self._recalled, session, model, self._context, self._emit)
                    session.save()
            for message in session.messages:
                if isinstance(message, UserMessage):
                    self._gate.note_user_words(message.text)
            return await Loop(session, model, self._calls, self._context, self._emit).run(opens_session)
        finally:
            with suppress(asyncio.CancelledError):
                await model.close()


def _setup(request: TurnRequest, settings: Settings, stored: Session | None, workspace: Workspace) -> Setup:
    """A new turn takes today's settings; one that goes on keeps those it began with."""
    added = [str(folder) for folder in workspace.added]
    if request.text is not None or stored is None:
        return Setup(
            added_folders=added,
            level=settings.level,
            max_steps=settings.max_steps,
            turn=new_id("t"),
            unsent=[
                *(stored.setup.unsent if stored else ()),
                UserMessage(request.text or "", material=request.material),
            ],
            described=stored.setup.described if stored else [],
        )
    return msgspec.structs.replace(
        stored.setup,
        added_folders=added,
        level=request.level or stored.setup.level,
        max_steps=request.max_steps or stored.setup.max_steps,
        counted_from=stored.setup.counted_from if request.answer else len(stored.messages),
    )


def _describe(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{describe_os_error(error)}. `troth doctor` checks the set-up."
    return str(error)
