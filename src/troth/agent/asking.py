"""Requests to the model: the conversation's next step, and questions beside it."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any

import msgspec

from troth.agent.examples import EXAMPLES
from troth.agent.session import Session
from troth.agent.steering import Steering
from troth.base.errors import ModelError
from troth.base.events import Emit, Event, ModelCall, TextDelta
from troth.base.settings import Settings
from troth.models.chat import ChatModel, ChatRequest, Completion, Correction, Message, ToolSpec


class Asker:
    def __init__(
        self, session: Session, model: ChatModel, steering: Steering, settings: Settings, emit: Emit
    ) -> None:
        self.model = model
        self._session, self._steering, self._settings, self._emit = session, steering, settings, emit

    async def next_step(self, **options: Any) -> Completion:
        return await self._ask(self._request(self._session.messages, **options), self._emit, "step")

    async def aside(
        self,
        purpose: str,
        question: str,
        tokens: int,
        after: Sequence[Message] = (),
        answers: Sequence[ToolSpec] = (),
    ) -> Completion:
        """One try, not shown and not kept. Under a grammar, it answers with calls to any `answers`.

        The session's prefix goes with a history, and to a model that would lose its cache without it.
        """
        messages = [*after, Correction(question)]
        if after or self.model.holds_one_prompt:
            request = self._request(messages, batches=[answers], may_reply=not answers)
        else:
            request = ChatRequest(
                system="Answer in plain text, exactly as asked.", tools=(), messages=messages
            )

        def without_text(event: Event) -> None:
            if not isinstance(event, TextDelta):
                self._emit(event)

        request = msgspec.structs.replace(request, is_aside=True, max_tokens=tokens)
        try:
            async with asyncio.timeout(seconds := self._settings.model_timeout):
                return await self._ask(request, without_text, purpose)
        except TimeoutError:
            raise ModelError(f"The model took over {seconds:g} seconds.") from None

    def _request(self, messages: Sequence[Message], **options: Any) -> ChatRequest:
        prefix, setup, is_small = self._session.prefix, self._session.setup, self.model.wants_examples
        tools = prefix.tools
        if self._session.parent and setup.tools is not None and not self.model.holds_one_prompt:
            tools = [tool for tool in tools if tool.name in (*setup.tools, "use_tool")]
        return ChatRequest(
            system="\n".join(filter(None, [prefix.system, "" if is_small else prefix.more_toolsets])),
            tools=tools,
            standing=prefix.standing,
            examples=EXAMPLES if is_small else (),
            messages=messages,
            **options,
        )

    async def _ask(self, request: ChatRequest, emit: Emit, purpose: str) -> Completion:
        session, started = self._session, time.perf_counter()
        completion = await self.model.complete(request, emit)
        self._emit(
            ModelCall(
                model=self.model.name,
                prompt_tokens=completion.prompt_tokens,
                cached_tokens=completion.cached_tokens,
                completion_tokens=completion.completion_tokens,
                seconds=round(time.perf_counter() - started, 4),
                messages=session.position,
                prompt_digest=session.digests[session.position],
                provider=self.model.kind,
                cost=_cost(completion, self._settings),
                purpose=purpose,
            )
        )
        # Where the server does not count, about four bytes make a token.
        self._steering.spend(
            tokens=(completion.prompt_tokens or session.size // 4) + completion.completion_tokens
        )
        return completion


def _cost(completion: Completion, settings: Settings) -> float | None:
    if settings.input_price is None and settings.output_price is None:
        return None
    fresh = settings.input_price or 0
    cached = fresh if settings.cached_price is None else settings.cached_price
    prompt = (completion.prompt_tokens - completion.cached_tokens) * fresh + completion.cached_tokens * cached
    return (prompt + completion.completion_tokens * (settings.output_price or 0)) / 10**6
