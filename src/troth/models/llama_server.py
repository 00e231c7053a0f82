"""llama.cpp's server: a grammar, one pinned slot, and a prefix cache that outlives the process."""

import hashlib
from contextlib import suppress
from typing import Any

import msgspec

from troth.base.errors import ContextTooLong, ModelError
from troth.base.events import Emit, Progress
from troth.models.chat import ChatRequest, Completion
from troth.models.grammar import step_grammar
from troth.models.llama_prompt import PromptTokens
from troth.models.served import ServedModel
from troth.models.steps import StepReader, history_turns, prefix_turns
from troth.models.transport import Server

_SLOT = 0
_LEAST_ANSWER = 64  # tokens
_LONG_PROMPT = 512  # tokens not in the cache; from here on, show progress


class _Timings(msgspec.Struct):
    cache_n: int = 0
    prompt_n: int = 0
    predicted_n: int = 0


class _PromptProgress(msgspec.Struct):
    total: int = 0
    cache: int = 0
    processed: int = 0


class _Chunk(msgspec.Struct):
    content: str = ""
    stop: bool = False
    stop_type: str = ""
    truncated: bool = False
    timings: _Timings = msgspec.field(default_factory=_Timings)
    prompt_progress: _PromptProgress | None = None


class LlamaServerModel(ServedModel):
    kind = "llama-server"

    def __init__(
        self, server: Server, props: dict[str, Any], name: str, context: int, wants_examples: bool
    ) -> None:
        super().__init__(server, server.root, name, context, wants_examples)
        self._props = props
        self._tokens: PromptTokens | None = None

    async def _attempt(self, request: ChatRequest, emit: Emit) -> Completion:
        is_first = self._tokens is None
        if self._tokens is None:
            self._tokens = await PromptTokens.for_template(
                self._server, str(self._props.get("chat_template"))
            )
        turns = prefix_turns(request)
        prefix = await self._tokens.of(turns)
        prompt = await self._tokens.of(turns + history_turns(request))
        if len(prompt) > self.context - _LEAST_ANSWER:
            advice = (
                f"The conversation is too long for a context of {self.context:,} tokens. Raise the server's."
            )
            raise ContextTooLong(advice, len(prompt))
        if is_first and (request.opens_session or await self._slot_is_empty()):
            await self._load_prefix(prefix, emit)

        step = StepReader(emit)
        options = {
            "grammar": step_grammar(request),
            "n_predict": self._step_tokens(request),
        }
        last = await self._generate(prompt, options, step, emit)
        done, counts = step.finish(cut_off=last.truncated or last.stop_type == "limit"), last.timings
        return done.counted(counts.cache_n + counts.prompt_n, counts.cache_n, counts.predicted_n)

    async def _generate(
        self, prompt: list[int], options: dict[str, Any], step: StepReader, emit: Emit
    ) -> _Chunk:
        body = options | {
            "prompt": prompt,
            "id_slot": _SLOT,
            "cache_prompt": True,
            "temperature": 0,
            "stream": True,
            "return_progress": True,
        }
        last = None
        async with self._server.stream(f"{self.url}/completion", body, emit) as chunks:
            async for data in chunks:
                chunk = self._read(data, _Chunk)
                if (read := chunk.prompt_progress) and read.total - read.cache >= _LONG_PROMPT:
                    emit(Progress("The model is reading", read.processed, read.total, "tokens"))
                step.feed(chunk.content)
                last = chunk if chunk.stop else last
        if last is None:
            raise self._server.cut_stream()
        return last

    async def _slot_is_empty(self) -> bool:
        """True after a restart or an idle unload. A slot in use may hold more than the prefix."""
        slots = await self._server.get(f"{self.url}/slots")
        if not isinstance(slots, list) or not slots:
            return False
        return not slots[_SLOT].get("n_prompt_tokens", "id_task" in slots[_SLOT])

    async def _load_prefix(self, prefix: list[int], emit: Emit) -> None:
        """Restore the prefix's cache from the server's disk, or compute and save it."""
        identity = repr((self._props.get("model_path"), self._props.get("build_info"), prefix))
        file = {"filename": f"troth-{hashlib.sha256(identity.encode()).hexdigest()[:24]}.bin"}
        with suppress(ModelError):  # no such file yet, or a server without --slot-save-path
            await self._server.post(f"{self.url}/slots/{_SLOT}?action=restore", file)
            return
        await self._generate(prefix, {"n_predict": 0}, StepReader(emit), emit)
        with suppress(ModelError):
            await self._server.post(f"{self.url}/slots/{_SLOT}?action=save", file)
