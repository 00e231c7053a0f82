"""Requests to the model: the conversation's next step, and questions beside it."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from typing import Any

import msgspec

from troth.agent.dispatch import Dispatch, Engaged
from troth.agent.examples import EXAMPLES
from troth.agent.session import Session, tokens_of
from troth.agent.steering import Steering
from troth.agent.window import prefix_tokens
from troth.base.errors import ModelError, OverBudget
from troth.base.events import Emit, Event, ModelCall, TextDelta
from troth.base.settings import Settings
from troth.base.tokens import guess_tokens
from troth.models.chat import ChatModel, ChatRequest, Completion, Correction, Message, Picture, ToolSpec
from troth.models.meter import Meter, Tab
from troth.models.text_calls import split_thinking

_PICTURE_TOKENS = 5000  # about the most that a provider counts for one


class Asker:
    """For the model that has the turn now."""

    def __init__(
        self, session: Session, dispatch: Dispatch, steering: Steering, settings: Settings, emit: Emit
    ) -> None:
        self._dispatch, self._engaged, self.model = dispatch, dispatch.current, dispatch.current.model
        self._session, self._steering, self._settings, self._emit = session, steering, settings, emit
        self.has_text_out = False  # of a step that has not ended

    @property
    def is_replaced(self) -> bool:
        """A specialist met an outage, and another model has the turn."""
        return self.model is not self._dispatch.current.model

    async def next_step(self, is_streamed: bool, **options: Any) -> Completion:
        def watched(event: Event) -> None:
            self.has_text_out |= isinstance(event, TextDelta)
            self._emit(event)

        request = self._request(self.model, self._session.messages, **options)
        completion = await self._ask(
            self._engaged, request, watched if is_streamed else self._without_text, "step"
        )
        self.has_text_out = False
        self._dispatch.note_answer(self._engaged.candidate)
        return completion

    async def aside(
        self,
        purpose: str,
        question: str,
        tokens: int,
        after: Sequence[Message] = (),
        answers: Sequence[ToolSpec] = (),
    ) -> Completion:
        """One try, not shown and not kept. Under a grammar, it answers with calls to any `answers`."""
        messages = [*after, Correction(question)]
        fast = await self._dispatch.for_summaries() if purpose == "summary" else None
        if fast and self._guess(fast.model, messages) + tokens < fast.model.context:
            with suppress(ModelError):
                return await self._aside(fast, purpose, messages, tokens, answers)
        return await self._aside(self._engaged, purpose, messages, tokens, answers)

    async def look(self, picture: Picture, text: str) -> str:
        from troth.models.vision import Question, ask_about, who_looks

        own, settings = self._engaged.candidate, self._settings
        seer = who_looks(settings, own, self.model)
        if not self._dispatch.may_use(seer):
            raise ModelError(
                "This session is private, and the vision model is in the cloud. Nothing was sent."
            )
        meter = self._engaged.meter if seer == own else await self._dispatch.meter_for(seer, seer.name)
        async with self._paying(meter, "picture", lambda: _PICTURE_TOKENS + guess_tokens(text)) as tab:
            question = Question(picture, text, tab.affordable_tokens)
            tab.completion = await ask_about(question, settings, own, self.model, self._without_text)
        if not (answer := split_thinking(tab.completion.message.text)[1].strip()):
            raise ModelError("The model said nothing about the picture. Ask again, in other words.")
        return answer

    def _without_text(self, event: Event) -> None:
        if not isinstance(event, TextDelta):
            self._emit(event)

    async def _aside(
        self,
        engaged: Engaged,
        purpose: str,
        messages: list[Message],
        tokens: int,
        answers: Sequence[ToolSpec],
    ) -> Completion:
        """The session's prefix goes with a history, and to a model that would lose its cache without it."""
        if len(messages) > 1 or engaged.model.holds_one_prompt:
            request = self._request(engaged.model, messages, batches=[answers], may_reply=not answers)
        else:
            request = ChatRequest(
                system="Answer in plain text, exactly as asked.", tools=(), messages=messages
            )
        request = msgspec.structs.replace(request, is_aside=True, max_tokens=tokens)
        try:
            async with asyncio.timeout(seconds := self._settings.model_timeout):
                return await self._ask(engaged, request, self._without_text, purpose)
        except TimeoutError:
            raise ModelError(f"The model took over {seconds:g} seconds.") from None

    def _request(self, model: ChatModel, messages: Sequence[Message], **options: Any) -> ChatRequest:
        prefix, setup, is_small = self._session.prefix, self._session.setup, model.wants_examples
        tools = prefix.tools
        if self._session.parent and setup.tools is not None and not model.holds_one_prompt:
            tools = [tool for tool in tools if tool.name in (*setup.tools, "use_tool")]
        return ChatRequest(
            system="\n".join(filter(None, [prefix.system, "" if is_small else prefix.more_toolsets])),
            tools=tools,
            standing=prefix.standing,
            examples=EXAMPLES if is_small else (),
            messages=messages,
            **options,
        )

    def _guess(self, model: ChatModel, messages: Sequence[Message]) -> int:
        session = self._session
        history = session.tokens if messages is session.messages else sum(map(tokens_of, messages))
        return int((prefix_tokens(session.prefix, model) + history) * session.setup.gauge.rate)

    async def _ask(self, engaged: Engaged, request: ChatRequest, emit: Emit, purpose: str) -> Completion:
        session, steering, model, started = self._session, self._steering, engaged.model, time.perf_counter()

        def counted(event: Event) -> None:
            tab.streamed += len(event.text) if isinstance(event, TextDelta) else 0
            emit(event)

        async with self._paying(engaged.meter, purpose, lambda: self._guess(model, request.messages)) as tab:
            request = msgspec.structs.replace(request, affordable_tokens=tab.affordable_tokens)
            tab.completion = completion = await model.complete(request, counted)
        self._emit(
            ModelCall(
                model=model.name,
                prompt_tokens=completion.prompt_tokens,
                cached_tokens=completion.cached_tokens,
                completion_tokens=completion.completion_tokens,
                seconds=round(time.perf_counter() - started, 4),
                messages=session.position,
                prompt_digest=session.digests[session.position],
                provider=model.kind,
                cost=tab.cost,
                purpose=purpose,
                tier=engaged.candidate.tier,
                context=model.context,
            )
        )
        # Where the server does not count, about four bytes make a token.
        tokens = (completion.prompt_tokens or session.size // 4) + completion.completion_tokens
        steering.spend(tokens=tokens)
        return completion

    @asynccontextmanager
    async def _paying(self, meter: Meter, purpose: str, guess: Callable[[], int]) -> AsyncIterator[Tab]:
        """Specialists side by side share the budget, so one may have to wait until another has settled."""
        steering, bookings, stack = self._steering, self._dispatch.bookings, ExitStack()
        while True:
            try:
                tab = stack.enter_context(meter.call(purpose, guess, steering.dollars_left))
                break
            except OverBudget:
                if not bookings:
                    raise
                await bookings[0].wait()
        bookings.append(settled := asyncio.Event())
        steering.spend(dollars=tab.held)
        try:
            with stack:
                yield tab
        finally:
            steering.spend(dollars=(tab.cost or 0) - tab.held)
            bookings.remove(settled)
            settled.set()
