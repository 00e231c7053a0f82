"""The turn loop: model, calls, model, until a reply, an approval or a limit."""

import time

import msgspec

from troth.agent import repeats
from troth.agent.attachments import points_at_unseen
from troth.agent.calls import Calls
from troth.agent.examples import EXAMPLES
from troth.agent.questions import is_plain_question
from troth.agent.session import Session
from troth.agent.steering import Steering
from troth.agent.window import Window
from troth.base.events import (
    ApprovalRequested,
    AssistantReply,
    Emit,
    MalformedCall,
    ModelCall,
    Notice,
    TurnFailed,
)
from troth.base.settings import Settings
from troth.base.text import plural
from troth.models.chat import (
    AssistantMessage,
    ChatModel,
    ChatRequest,
    Completion,
    Correction,
    ToolSpec,
    UserMessage,
)
from troth.tools.tool import Context

Ending = AssistantReply | ApprovalRequested | TurnFailed

_EMPTY = "Your answer had no text and no tool call. Reply to the user, or call a tool."
_RETRIES_OF_UNUSABLE_ANSWERS = 2


class Loop:
    def __init__(
        self,
        session: Session,
        model: ChatModel,
        calls: Calls,
        context: Context,
        steering: Steering,
        emit: Emit,
    ) -> None:
        self._session = session
        self._model = model
        self._calls = calls
        self._context = context
        self._steering = steering
        self._emit = emit
        self._window = Window(model.context)
        asked = session.newest_request()
        self._is_question = is_plain_question(asked)
        self._looks_first = model.wants_examples and points_at_unseen(asked, context.workspace)

    async def run(self, opens_session: bool) -> Ending | None:
        """None when the user has sent a correction, which must be taken in first."""
        session, limit = self._session, self._session.setup.max_steps
        steps = sum(isinstance(message, AssistantMessage) for message in session.counted_messages())
        unusable_answers = 0
        while True:
            self._context.pager.size = self._window.result_size(session.size, len(session.open_calls()))
            if waiting := await self._calls.run():
                arguments = msgspec.json.decode(waiting.arguments)
                return ApprovalRequested(
                    waiting.id, waiting.tool, waiting.reason, arguments, waiting.always, waiting.preview
                )
            await self._steering.wait_while_paused()
            if self._steering.has_correction():
                return None
            if spent := self._steering.over_budget(more_calls=bool(session.open_calls())):
                return spent

            repeated = repeats.repeats_in_last_step(session.counted_messages()).values()
            for tool, count in repeated:
                if count >= repeats.STOP_AT:
                    error = (
                        f"Stopped: the model repeated one {tool} call {count} times, with the same result."
                    )
                    return TurnFailed(f"{error} Reword the task, or try a stronger model.", "stuck")
            if steps >= limit:
                error = f"Stopped at the step limit of {plural(limit, 'step')}, before the task was done."
                return TurnFailed(
                    f"{error} `troth run --continue` goes on; --max-steps raises it.", "step_limit"
                )

            resting = {tool for tool, count in repeated if count >= repeats.WARN_AT}
            completion = await self._ask_model(resting, opens_session)
            steps, opens_session = steps + 1, False
            message = completion.message
            if completion.unusable:
                self._emit(MalformedCall(completion.unusable))
            if completion.unusable or not (message.calls or message.text.strip()):
                unusable_answers += 1
                if unusable_answers > (1 if completion.unusable else _RETRIES_OF_UNUSABLE_ANSWERS):
                    flaw = "a tool call that could not be used" if completion.unusable else "an empty answer"
                    return TurnFailed(f"The model kept giving {flaw}. Try again, or use another model.")
                session.append(Correction(completion.unusable or _EMPTY))
                continue
            unusable_answers = 0
            session.append(message)
            if not message.calls:
                if completion.cut_off:
                    self._emit(
                        Notice("The server cut the reply off, at a length limit or a filter.", "warning")
                    )
                return (
                    None
                    if self._steering.has_correction()
                    else AssistantReply(message.text, completion.cut_off)
                )

    def _batches(self, resting: set[str]) -> list[list[ToolSpec]]:
        """Where a grammar applies, it leaves out the `resting` tools for this one step."""
        registry = self._context.registry
        allowed = self._session.setup.tools
        tools = [
            tool
            for tool in registry.callable
            if tool.name not in resting and (allowed is None or tool.name in allowed)
        ]
        if not self._model.wants_examples:
            return [tools]
        # In one batch with a lookup, a small model writes down a guess at what the lookup will find.
        changers = [tool for tool in tools if tool.name in registry.file_changers]
        others = [tool for tool in tools if tool.name not in registry.file_changers]
        return [others] if self._is_question else [others, changers]

    async def _ask_model(self, resting: set[str], opens_session: bool) -> Completion:
        session = self._session
        request = ChatRequest(
            system=session.prefix.system,
            tools=session.prefix.tools,
            standing=session.prefix.standing,
            batches=self._batches(resting),
            may_reply=not (self._looks_first and isinstance(session.messages[-1], UserMessage)),
            examples=EXAMPLES if self._model.wants_examples else (),
            messages=session.messages,
            opens_session=opens_session,
        )
        started = time.perf_counter()
        completion = await self._model.complete(request, self._emit)
        self._emit(
            ModelCall(
                model=self._model.name,
                prompt_tokens=completion.prompt_tokens,
                cached_tokens=completion.cached_tokens,
                completion_tokens=completion.completion_tokens,
                seconds=round(time.perf_counter() - started, 4),
                messages=len(session.messages),
                prompt_digest=session.digests[-1],
                provider=self._model.kind,
                cost=_cost(completion, self._context.workshop.settings),
            )
        )
        # Where the server does not count, about four bytes make a token.
        session.setup.spent.tokens += (
            completion.prompt_tokens or session.size // 4
        ) + completion.completion_tokens
        if warning := self._window.observe(session.size, completion.prompt_tokens):
            self._emit(Notice(warning, "warning"))
        return completion


def _cost(completion: Completion, settings: Settings) -> float | None:
    if settings.input_price is None and settings.output_price is None:
        return None
    fresh = settings.input_price or 0
    cached = fresh if settings.cached_price is None else settings.cached_price
    prompt = (completion.prompt_tokens - completion.cached_tokens) * fresh + completion.cached_tokens * cached
    return (prompt + completion.completion_tokens * (settings.output_price or 0)) / 10**6
