"""One turn, which always ends with an event that says how."""

import asyncio
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

from troth.agent.asking import Asker
from troth.agent.cues import toolsets_for
from troth.agent.dispatch import Dispatch
from troth.agent.intake import take_in, take_in_history
from troth.agent.learning import learn_from_turn
from troth.agent.lineage import Parent
from troth.agent.loop import Ending, Loop
from troth.agent.opening import TurnRequest, open_session
from troth.agent.parts import give_way_to_new_words
from troth.agent.recollection import Recollection, recollect
from troth.agent.session import held
from troth.agent.trace import Recorder
from troth.agent.wiring import wire
from troth.base.errors import (
    Busy,
    ModelError,
    Outage,
    OverBudget,
    StoreError,
    TrothError,
    UsageError,
    explain_os_error,
)
from troth.base.events import (
    AssistantReply,
    BlueprintChanged,
    CanvasChanged,
    Emit,
    Event,
    ModelCall,
    Notice,
    Obstacle,
    TextDelta,
    ToolCallResult,
    ToolCallStarted,
    TurnFailed,
    TurnResumed,
    TurnStarted,
)
from troth.base.masking import Masker
from troth.base.threads import in_background
from troth.memory.bank import Bank
from troth.memory.parts import Parts
from troth.models.chat import AssistantMessage, ChatModel, ToolCall, UserMessage
from troth.models.credentials.finding import known_secrets
from troth.store.approvals import ApprovalStore
from troth.store.database import Database
from troth.store.runs import RunStore
from troth.store.sessions import NO_WORKSPACE, SessionStore
from troth.store.traces import TraceStore
from troth.tools.registry import Registry
from troth.tools.tool import Output
from troth.trust.approvals import answer_guest
from troth.trust.audit import digest_of
from troth.trust.commands.workshop import Workshop

_NEVER_APPROVED = "Not run. By policy this needs the user's approval, and none was given."
_NEVER_RAN = "Not run: the turn was stopped before this call."
_CORRECTED = "Not run: the user sent a correction first."
_DISPLACED = "Another troth took this session over while the database was out of reach."
_SHOWN_OF_SPECIALISTS = (ToolCallStarted, ToolCallResult, ModelCall, Notice, BlueprintChanged, CanvasChanged)


async def run_turn(
    request: TurnRequest,
    parts: Parts,
    workshop: Workshop,
    deliver: Emit,
    is_shutting_down: Callable[[], bool] = lambda: False,
) -> None:
    """Raises only for wrong usage. The last event is a reply, a request for approval, or a failure."""
    settings = parts.settings
    try:
        async with held(settings, request.session) as displaced:
            with closing(Database(settings.database)) as database:
                stored = SessionStore(database).get(request.session) if request.answer else None
                if request.answer and stored and stored.workspace == NO_WORKSPACE:
                    remark = answer_guest(database, *request.answer)
                    deliver(TextDelta(remark, session=request.session))
                    deliver(AssistantReply(remark, session=request.session))
                else:
                    turn = _Turn(request, parts, workshop, database, deliver)
                    await turn.run(is_shutting_down, displaced.is_set)
    except UsageError:
        raise
    except (TrothError, OSError) as error:
        obstacle: Obstacle | None = "store" if isinstance(error, StoreError | Busy) else None
        deliver(TurnFailed(_describe(error), obstacle=obstacle, session=request.session))


class _Turn:
    def __init__(
        self,
        request: TurnRequest,
        parts: Parts,
        workshop: Workshop,
        database: Database,
        deliver: Emit,
        parent: Parent | None = None,
    ) -> None:
        self._request, self._database, self._workshop = request, database, workshop
        self._parts, self._settings, self._deliver, self._parent = parts, parts.settings, deliver, parent
        self._recalled = Recollection()
        registry = Registry(self._settings)
        session, workspace = open_session(request, self._settings, database, registry)
        self._session, setup = session, session.setup
        setup.salt = parent.session.setup.salt if parent else setup.salt  # so that its masks mean the same
        masker = Masker(
            setup.salt, [*known_secrets(self._settings), *registry.secrets], workshop.typed_secrets
        )
        self._text = request.text and masker.mask_typed(request.text)
        if self._text:
            instructions, material = masker.mask(request.instructions), masker.mask(request.material)
            setup.unsent.append(
                UserMessage(self._text, instructions, material=material, is_owners=request.has_owners_words)
            )
        self._emit = Recorder(TraceStore(database), session.name, setup.turn, masker, deliver)
        memory = Bank(database, session.bank, parts, self._emit)
        self._wired = wire(
            session, workspace, database, memory, registry, workshop, masker, parent, self._emit
        )
        self._context = self._wired.context
        self._dispatch = (
            parent.dispatch if parent else Dispatch(self._settings, session, database, self._emit)
        )
        registry.end_removed_servers(workshop)

    async def run(
        self,
        is_shutting_down: Callable[[], bool] = lambda: False,
        is_displaced: Callable[[], bool] = lambda: False,
    ) -> Ending:
        steering = self._wired.steering
        try:
            self._begin()
            async with steering.supervised():
                ending = await self._converse()
        except asyncio.CancelledError:
            if is_displaced():  # saving now would overwrite the other's work, and nobody asked for a stop
                raise Busy(_DISPLACED) from None
            ending = steering.ending or TurnFailed(
                "Interrupted. The session is kept.",
                "cancelled",
                obstacle="shutdown" if is_shutting_down() else None,
            )
        except OverBudget as error:
            steering.run_out(ending := TurnFailed(str(error), "budget"))
        except ModelError as error:
            ending = TurnFailed(str(error), obstacle="outage" if isinstance(error, Outage) else None)
        except StoreError:
            raise
        except UsageError:
            TraceStore(self._database).set_status(self._session.setup.turn, "error")
            raise
        except (TrothError, OSError) as error:
            ending = TurnFailed(_describe(error))
        self._session.save()
        if not self._parent:
            self._close_books(ending)
        self._emit.end(ending)
        return ending

    def _begin(self) -> None:
        session, approvals = self._session, ApprovalStore(self._database)
        with self._database.transaction():
            session.save()
            self._emit.begin(self._text)
            if not session.messages and session.prefix.standing:
                self._wired.audit.add("memory", served=[digest_of(session.prefix.standing)])
            if not session.messages and self._request.history:
                take_in_history(self._request.history, self._request.is_owners, session, self._context)
        turn = session.setup.turn
        self._emit(TurnResumed(turn) if self._text is None else TurnStarted(turn, self._text))
        if not session.setup.unsent:
            return
        was_waiting = any(approval.status == "pending" for approval in approvals.in_session(session.name))
        approvals.lapse(session.name)
        self._wired.calls.abandon(*(("denied", _NEVER_APPROVED) if was_waiting else ("error", _NEVER_RAN)))

    async def _converse(self) -> Ending:
        session, wired, dispatch = self._session, self._wired, self._dispatch
        opens_session, last_model = not session.messages, None
        try:
            while True:
                model = (dispatch.current if self._parent else await dispatch.engage()).model
                asker = Asker(session, dispatch, wired.steering, self._settings, self._emit)
                self._context.delegate, self._context.look = partial(self._delegate, asker), asker.look
                await self._take_in_words(model)
                escalates = (lambda cause: False) if self._parent else dispatch.router.escalates
                loop = Loop(session, asker, wired.calls, self._context, wired.steering, escalates, self._emit)
                try:
                    if ending := await loop.run(opens_session or last_model not in (None, model)):
                        return ending
                except Outage as error:
                    if not asker.is_replaced and not dispatch.falls_back(error):
                        raise
                    if asker.has_text_out:
                        self._emit(TextDelta("\n[troth: That reply broke off. Asking another model.]\n"))
                    if self._parent:
                        await dispatch.engage()
                opens_session, last_model = False, model
        finally:
            self._context.delegate = None  # it leads back here, and would keep the whole history in memory
            if not self._parent:
                await dispatch.close()

    async def _delegate(self, asker: Asker, call: str, goal: str, steps: list[dict[str, Any]]) -> Output:
        from troth.agent.delegation.delegator import Delegator

        above = self._parent
        root, depth, changing = (
            (above.root, above.depth + 1, above.changing) if above else (self._session, 1, asyncio.Lock())
        )
        parent = Parent(
            self._session, root, depth, self._context.gate, self._wired.steering, self._dispatch, changing
        )
        return await Delegator(parent, asker, self._context, self._run_specialist, self._emit)(
            call, goal, steps
        )

    async def _run_specialist(self, request: TurnRequest, parent: Parent) -> Ending:
        def pass_on(event: Event) -> None:
            if isinstance(event, _SHOWN_OF_SPECIALISTS):
                self._deliver(event)

        return await _Turn(request, self._parts, self._workshop, self._database, pass_on, parent).run()

    async def _take_in_words(self, model: ChatModel) -> None:
        session, context = self._session, self._context
        with self._database.transaction():
            if corrections := RunStore(self._database).take_corrections(session.name):
                session.setup.unsent[:0] = [UserMessage(context.masker.mask(text)) for text in corrections]
                ApprovalStore(self._database).lapse(session.name)
                self._wired.calls.abandon("error", _CORRECTED)
                session.save()
        for text in corrections:
            self._emit(Notice(f"The user corrected the turn: {text}", correction=text))
        give_way_to_new_words(session, self._emit)
        while unsent := session.setup.unsent:
            self._recalled = await in_background(
                partial(recollect, unsent[0].text, session, model, context.memory)
            )
            toolsets = await toolsets_for(unsent[0].text, session, context, model.wants_examples)
            with self._database.transaction():
                take_in(unsent.pop(0), self._recalled, toolsets, session, model, context, self._emit)
                session.save()
        if session.setup.delegates:
            with self._database.transaction():
                session.setup.delegates = False
                session.append(
                    AssistantMessage(calls=[ToolCall("", "delegate", {"goal": session.newest_request()})])
                )
                session.save()
        spoken = session.users_words()
        for said in spoken if spoken and spoken[-1].is_owners else ():
            if said.is_owners:
                context.gate.named.take(context.masker.with_typed(said.text), context.workspace)

    def _close_books(self, ending: Ending) -> None:
        self._workshop.end_turn(self._session.workspace)
        self._wired.calls.pass_on_warnings()
        self._dispatch.router.learn_from(ending)
        if proposal := self._wired.standing.new_proposal():
            self._emit(Notice(proposal))
        self._wired.audit.anchor(self._settings.home)
        if self._session.setup.level != "student" and not self._session.setup.is_scheduled:
            learn_from_turn(self._session, self._context, ending, self._recalled.hits, self._recalled.trace)


def _describe(error: Exception) -> str:
    return explain_os_error(error) if isinstance(error, OSError) else str(error)
