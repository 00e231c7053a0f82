"""A streamed answer, and what it amounts to once it has stopped."""

from abc import ABC, abstractmethod
from typing import Any, Literal, NamedTuple

from troth.base.events import Emit
from troth.base.text import well_formed
from troth.models.chat import AssistantMessage, ChatRequest, Completion, ToolCall, ToolResult
from troth.models.repair import CUT_OFF
from troth.models.text_calls import ProseStream, calls_in, is_quoted_from, split_markup, split_thinking

# `full` is the context, `length` the limit on output. A `broken` answer is worth another try.
Stop = Literal["done", "length", "full", "paused", "filtered", "malformed", "broken"]

_MISPLACED = "You wrote a tool call as text, and it could not be used. Use the tool-calling interface."
_MALFORMED = "Your tool call was malformed, so nothing ran. Send it again, with valid JSON arguments."


class Usage(NamedTuple):
    """Counted as in `Completion`."""

    prompt: int = 0
    cached: int = 0
    written: int = 0
    output: int = 0


class Reply(ABC):
    parts_lay_out_calls = True  # so they are of no use once the calls are others

    def __init__(self, emit: Emit) -> None:
        self._prose = ProseStream(emit)
        self._reasoning = ""
        self._before_pause = self._usage = Usage()
        self._cost: float | None = None
        self.stop: Stop = "broken"  # until the server says otherwise
        self.why = ""  # in the provider's words

    @property
    def has_spoken(self) -> bool:
        return bool(self._prose.text)

    @abstractmethod
    def add(self, data: dict[str, Any]) -> None:
        """Raises msgspec.ValidationError."""

    @abstractmethod
    def calls(self) -> list[ToolCall]: ...

    @abstractmethod
    def parts(self) -> list[dict[str, Any]]:
        """What the provider wants back. None, if the text and the calls say it all."""

    def resuming(self, body: dict[str, Any]) -> dict[str, Any] | None:
        """The request that goes on after a pause, given the first."""
        return None

    def resume(self) -> None:
        self._before_pause, self._usage, self.stop = self._total(), Usage(), "broken"

    def finish(self, request: ChatRequest) -> tuple[Completion, list[dict[str, Any]]]:
        is_cut_off = self.stop not in ("done", "malformed")
        may_call = self.stop not in ("filtered", "malformed")
        made = self.calls()
        calls = made if may_call else []
        thinking, text = split_thinking(self._prose.text)
        tools = {tool.name for batch in (request.tools, *request.batches) for tool in batch}
        prose, markup = split_markup(text, tools)
        if not (calls or markup or prose.strip()):
            markup = split_markup(self._reasoning + thinking, tools)[1]
        if markup and not calls and self.stop == "done":  # cut off, it might have thought better of it
            results = (message.text for message in request.messages if isinstance(message, ToolResult))
            calls = [] if any(is_quoted_from(markup, text) for text in results) else calls_in(markup)
        self._prose.finish(prose)
        unusable = (CUT_OFF if is_cut_off else _MISPLACED) if markup and not calls and may_call else ""
        usage = self._total()
        completion = Completion(
            message=AssistantMessage(prose.strip(), calls),
            prompt_tokens=usage.prompt,
            cached_tokens=usage.cached,
            written_tokens=usage.written,
            completion_tokens=usage.output,
            cost=self._cost,
            cut_off=is_cut_off,
            unusable=_MALFORMED if self.stop == "malformed" else unusable,
        )
        return completion, self.parts() if calls == made or not self.parts_lay_out_calls else []

    def _say(self, text: str) -> None:
        if text:
            self._prose.feed(well_formed(text))

    def _start_paragraph(self) -> None:
        if self._prose.text.strip():
            self._say("\n\n")

    def _total(self) -> Usage:
        return Usage(*map(sum, zip(self._before_pause, self._usage, strict=True)))
