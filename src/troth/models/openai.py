"""Any OpenAI-compatible server, with its native tool calls."""

import json
import re
from collections.abc import Sequence
from typing import Any

import msgspec

from troth.base.events import Emit
from troth.base.text import well_formed
from troth.models.chat import AssistantMessage, ChatRequest, Completion, Correction, Message, ToolResult
from troth.models.repair import CUT_OFF, call_from, parse_json
from troth.models.served import ServedModel
from troth.models.text_calls import ProseStream, calls_in, is_quoted_from, split_markup, split_thinking
from troth.models.transport import Server

_MISPLACED = "You wrote a tool call as text, and it could not be used. Use the tool-calling interface."


class _Function(msgspec.Struct):
    name: str | None = None
    arguments: Any = None


class _Fragment(msgspec.Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Delta(msgspec.Struct):
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    refusal: str | None = None
    tool_calls: list[_Fragment] | None = None


class _Choice(msgspec.Struct):
    delta: _Delta | None = None
    message: _Delta | None = None  # from a server that ignores "stream"
    finish_reason: str | None = None


class _PromptDetails(msgspec.Struct):
    cached_tokens: int | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None


class _Chunk(msgspec.Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    done: bool = False


class _Draft(msgspec.Struct):
    index: int | None
    id: str
    name: str = ""
    arguments: str = ""


class OpenAIModel(ServedModel):
    kind = "OpenAI-compatible"
    holds_one_prompt = False

    def __init__(self, server: Server, api_url: str, name: str, context: int) -> None:
        super().__init__(server, api_url, name, context, wants_examples=False)

    async def _attempt(self, request: ChatRequest, emit: Emit) -> Completion:
        body = {
            "model": self.name,
            "tools": [{"type": "function", "function": msgspec.to_builtins(tool)} for tool in request.tools],
            "messages": [
                {"role": "system", "content": f"{request.system}\n\n{request.standing}".rstrip()},
                *_conversation(request.messages),
            ],
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if not request.tools:
            del body["tools"]  # an empty list is refused
        elif request.is_aside:  # they stay declared, for the cache
            body["tool_choice"] = "none"
        reply = _Reply(emit)
        async with self._server.stream(f"{self.url}/chat/completions", body, emit) as chunks:
            async for chunk in chunks:
                reply.add(self._read(chunk, _Chunk, strict=False))
        if reply.failed or not reply.ended:
            raise self._server.cut_stream()
        return reply.completion(request)


class _Reply:
    """One response, put together from its chunks."""

    def __init__(self, emit: Emit) -> None:
        self._prose = ProseStream(emit)
        self._reasoning = ""
        self._drafts: list[_Draft] = []
        self._usage = _Usage()
        self._cut_off = False
        self.ended = False
        self.failed = False

    def add(self, chunk: _Chunk) -> None:
        self._usage = chunk.usage or self._usage
        self.ended |= chunk.done
        for choice in (chunk.choices or [])[:1]:
            self.ended |= bool(choice.finish_reason or choice.message)
            self._cut_off |= choice.finish_reason in ("length", "content_filter")
            self.failed |= choice.finish_reason == "error"
            delta = choice.delta or choice.message or _Delta()
            self._reasoning += delta.reasoning_content or delta.reasoning or ""
            if text := delta.content or delta.refusal:
                self._prose.feed(well_formed(text))
            for fragment in delta.tool_calls or ():
                self._add_fragment(fragment)

    def completion(self, request: ChatRequest) -> Completion:
        calls = [
            call_from(
                well_formed(draft.id),
                draft.name,
                draft.arguments,
                self._cut_off and draft is self._drafts[-1],
            )
            for draft in self._drafts
        ]
        thinking, text = split_thinking(self._prose.text)
        tools = {tool.name for batch in (request.tools, *request.batches) for tool in batch}
        prose, markup = split_markup(text, tools)
        if not (calls or markup or prose.strip()):
            markup = split_markup(self._reasoning + thinking, tools)[1]
        if markup and not calls and not self._cut_off:  # it might have gone on to think better of it
            results = (message.text for message in request.messages if isinstance(message, ToolResult))
            calls = [] if any(is_quoted_from(markup, text) for text in results) else calls_in(markup)
        self._prose.finish(prose)
        details = self._usage.prompt_tokens_details or _PromptDetails()
        return Completion(
            message=AssistantMessage(prose.strip(), calls),
            prompt_tokens=self._usage.prompt_tokens or 0,
            cached_tokens=details.cached_tokens or 0,
            completion_tokens=self._usage.completion_tokens or 0,
            cut_off=self._cut_off,
            unusable=(CUT_OFF if self._cut_off else _MISPLACED) if markup and not calls else "",
        )

    def _add_fragment(self, fragment: _Fragment) -> None:
        function = fragment.function or _Function()
        draft = self._draft_for(fragment)
        # A name after finished arguments starts a new call, on servers that give neither id nor index.
        if draft is None or (
            function.name
            and draft.name
            and isinstance(parse_json(draft.arguments), dict)
            and (function.arguments or function.name != draft.name)
        ):
            draft = _Draft(fragment.index, fragment.id or "")
            self._drafts.append(draft)
        if function.name and function.name != draft.name:
            draft.name += function.name
        if function.arguments is not None:
            piece = function.arguments
            draft.arguments += piece if isinstance(piece, str) else json.dumps(piece)

    def _draft_for(self, fragment: _Fragment) -> _Draft | None:
        for draft in reversed(self._drafts):
            same_index = fragment.index is None or fragment.index == draft.index
            if same_index and (not fragment.id or fragment.id == draft.id):
                return draft
        return None


def _conversation(messages: Sequence[Message]) -> list[dict[str, Any]]:
    sent: list[dict[str, Any]] = []
    for message in messages:
        if isinstance(message, Correction) and message.joins_result and sent and sent[-1]["role"] == "tool":
            sent[-1]["content"] += f"\n{message.content}"
        else:
            sent.append(_on_the_wire(message))
    return sent


def _on_the_wire(message: Message) -> dict[str, Any]:
    if isinstance(message, ToolResult):
        return {"role": "tool", "tool_call_id": message.call, "content": message.content}
    if not isinstance(message, AssistantMessage):
        return {"role": "user", "content": message.content}
    if not message.calls:
        return {"role": "assistant", "content": message.text}
    calls = [
        {
            "id": call.id,
            "type": "function",
            "function": {
                "name": re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed",
                "arguments": json.dumps(call.arguments, ensure_ascii=False),
            },
        }
        for call in message.calls
    ]
    return {"role": "assistant", "content": message.text or None, "tool_calls": calls}
