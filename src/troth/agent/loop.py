"""The turn loop: model, calls, model, until a reply, an approval or a limit."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import msgspec

from troth.agent import parts, repeats
from troth.agent.asking import Asker
from troth.agent.attachments import points_at_unseen
from troth.agent.calls import Calls
from troth.agent.compaction.compactor import Compactor
from troth.agent.questions import is_plain_question
from troth.agent.redrafting import Offer, narrower
from troth.agent.reflection.reflector import Reflector
from troth.agent.session import Session
from troth.agent.steering import Steering
from troth.agent.window import Window
from troth.base.errors import ContextTooLong, ModelError
from troth.base.events import (
    ApprovalRequested,
    AssistantReply,
    Emit,
    MalformedCall,
    Notice,
    TextDelta,
    TurnFailed,
)
from troth.base.text import plural
from troth.models.chat import AssistantMessage, Completion, Correction, ToolSpec, UserMessage
from troth.tools.tool import Context

Ending = AssistantReply | ApprovalRequested | TurnFailed

_EMPTY = "Your answer had no text and no tool call. Reply to the user, or call a tool."
_RETRIES_OF_UNUSABLE_ANSWERS = 2
_RETRIES_WHEN_TOO_LONG = 3
_REDRAFTS = 2
_THINKING_SECONDS = 0.1  # by then the request is out, and the processor is free


class Loop:
    def __init__(
        self,
        session: Session,
        asker: Asker,
        calls: Calls,
        context: Context,
        steering: Steering,
        escalates: Callable[[str], bool],
        emit: Emit,
    ) -> None:
        self._escalates = escalates
        self._session, self._asker, self._model, self._calls = session, asker, asker.model, calls
        self._context, self._steering, self._emit = context, steering, emit
        self._window = Window(session, self._model)
        self._compactor = Compactor(session, self._window, asker, context, emit)
        self._reflector = Reflector(session, self._model, context, emit)
        asked = session.newest_message()
        self._is_question = is_plain_question(asked.text)
        self._is_in_parts = parts.is_in_parts(session)
        self._looks_first = self._model.wants_examples and points_at_unseen(asked, context)

    async def run(self, opens_session: bool) -> Ending | None:
        """None when a correction or the request's next part must be taken in, or another model has it."""
        session, unusable_answers, sent_back = self._session, 0, None
        while True:
            self._context.pager.size = self._window.result_size(len(session.open_calls()))
            if waiting := await self._calls.run():
                arguments = msgspec.json.decode(waiting.arguments)
                return ApprovalRequested(
                    waiting.id, waiting.tool, waiting.reason, arguments, waiting.always, waiting.preview
                )
            await self._steering.wait_while_paused()
            if self._steering.has_correction() or self._asker.is_replaced:
                return None
            if (trouble := self._trouble()) and self._escalates(trouble):
                return None
            if stop := self._reason_to_stop():
                return stop
            await self._reflector.after_step()
            try:
                completion = await self._ask_model(opens_session)
            except ModelError:
                if sent_back is None:
                    raise
                completion = sent_back  # the second opinion failed, and the first is still worth having
            opens_session, sent_back, message = False, None, completion.message
            repeats.note_step(session.setup.circling)
            if completion.unusable:
                self._emit(MalformedCall(completion.unusable))
            if completion.unusable or not (message.calls or message.text.strip()):
                unusable_answers += 1
                if unusable_answers > 1 and self._escalates("gave no usable answer"):
                    return None
                if unusable_answers > (1 if completion.unusable else _RETRIES_OF_UNUSABLE_ANSWERS):
                    flaw = "a tool call that could not be used" if completion.unusable else "an empty answer"
                    return TurnFailed(f"The model kept giving {flaw}. Try again, or use another model.")
                session.append(Correction(completion.unusable or _EMPTY))
                continue
            unusable_answers = 0
            claim = None if message.calls else self._reflector.doubt_about(message.text)
            if not (message.calls or claim) and parts.goes_on_after(message, session):
                return None
            session.append(message)
            if message.calls:
                continue
            if not (claim and not self._reason_to_stop() and self._reflector.sends_back(claim)):
                return (
                    None
                    if self._steering.has_correction()
                    else self._reply(message, completion.cut_off, claim)
                )
            if self._escalates("claimed a change that it had not made"):
                return None
            sent_back = completion

    def _trouble(self) -> str:
        """In the newest step, if that was this tier's."""
        session = self._session
        if session.position <= session.setup.route.began_at:
            return ""
        if any(each.failed_verification for each in session.newest_results()):
            return "failed a verification"
        is_stuck = any(count >= repeats.ESCALATE_AT for count in session.setup.circling.latest.values())
        return "was stuck" if is_stuck else ""

    def _reason_to_stop(self) -> TurnFailed | None:
        setup = self._session.setup
        if spent := self._steering.over_budget(more_calls=bool(self._session.open_calls())):
            return spent
        for tool, count in setup.circling.latest.items():
            if count >= repeats.STOP_AT:
                error = f"Stopped: the model repeated one {tool} call {count} times, with the same result."
                return TurnFailed(f"{error} Reword the task, or try a stronger model.", "stuck")
        if setup.circling.steps >= setup.max_steps:
            error = (
                f"Stopped at the step limit of {plural(setup.max_steps, 'step')}, before the task was done."
            )
            return TurnFailed(error, "step_limit")
        return None

    def _reply(self, message: AssistantMessage, is_cut_off: bool, claim: str | None) -> AssistantReply:
        if self._is_in_parts:
            message = AssistantMessage(parts.whole_reply(message.text, self._session))
            self._emit(TextDelta(message.text))
        if is_cut_off:
            self._emit(Notice("The server cut the reply off, at a length limit or a filter.", "warning"))
        if claim is None:
            return AssistantReply(message.text, is_cut_off)
        # In the text, because that is all that some clients show.
        self._emit(TextDelta(flag := f'\n\n[troth: No change was verified that bears this out: "{claim}"]'))
        return AssistantReply(message.text + flag, is_cut_off, unverified_claim=claim)

    def _batches(self) -> list[list[ToolSpec]]:
        """Where a grammar applies, it leaves out for one step the tools that are being repeated."""
        registry, setup = self._context.registry, self._session.setup
        resting = {tool for tool, count in setup.circling.latest.items() if count >= repeats.WARN_AT}
        if self._model.wants_examples:
            resting |= repeats.just_opened(self._session.messages[-1], registry.stepwise)
        tools = [
            tool
            for tool in registry.offered(dict.fromkeys(setup.tools or ()) | setup.loaded)
            if tool.name not in resting and (setup.tools is None or tool.name in setup.tools)
        ]
        if not self._model.wants_examples:
            return [tools]
        # In one batch with a lookup, a small model writes down a guess at what the lookup will find.
        changers = [tool for tool in tools if tool.name in registry.file_changers]
        others = [tool for tool in tools if tool.name not in registry.file_changers]
        return [others] if self._is_question else [others, changers]

    @contextmanager
    def _readying_commands(self) -> Iterator[None]:
        workshop, gate = self._context.workshop, self._context.gate
        timer = asyncio.get_running_loop().call_later(_THINKING_SECONDS, workshop.look_ahead, gate.policy)
        if gate.level == "student" or not gate.lists("shell"):
            timer.cancel()
        try:
            yield
        finally:
            timer.cancel()

    async def _draft(self, offer: Offer, opens_session: bool) -> Completion:
        is_small, registry = self._model.wants_examples, self._context.registry
        ask = partial(self._asker.next_step, is_streamed=not self._is_in_parts)
        if is_small and registry.stepwise.keys() & self._session.setup.loaded:
            ask = partial(ask, most_calls=1)  # or it would guess at what the call before will show
        completion = await ask(**offer._asdict(), opens_session=opens_session)
        for _ in range(_REDRAFTS if is_small else 0):
            calls = completion.message.calls
            narrowed = narrower(offer, calls, self._session, self._context) if calls else None
            if not narrowed or self._steering.over_budget(more_calls=True):
                break
            offer = narrowed
            completion = await ask(**offer._asdict())
        return completion

    async def _ask_model(self, opens_session: bool) -> Completion:
        await self._compactor.make_room()
        may_reply = not (self._looks_first and isinstance(self._session.messages[-1], UserMessage))
        for tries in range(_RETRIES_WHEN_TOO_LONG + 1):
            try:
                with self._readying_commands():
                    completion = await self._draft(Offer(self._batches(), may_reply), opens_session)
                break
            except ContextTooLong as error:
                self._window.note_refusal(error)
                room = min(self._window.room, self._session.tokens)
                if tries == _RETRIES_WHEN_TOO_LONG or not await self._compactor.compact(
                    room, was_refused=True
                ):
                    raise
        if warning := self._window.observe(completion.prompt_tokens):
            self._emit(Notice(warning, "warning"))
        return completion
