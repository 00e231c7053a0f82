"""Ollama: the same prompt as llama-server gets, constrained by a JSON schema."""

import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from troth.base.events import Emit
from troth.base.files import private_folder, write_atomically
from troth.models.chat import ChatRequest, Completion
from troth.models.grammar import step_schema
from troth.models.served import ServedModel
from troth.models.steps import StepReader, history_turns, prefix_turns
from troth.models.transport import Server

# Ollama takes text, not token ids, so an invisible character breaks up what would be a control token.
_BREAK = "\u2063"
_CONTROL_TYPE = 3
_USUAL_CONTROL_TOKENS = r"<[|｜][^<>\s]{1,60}[|｜]>|<(?:start|end)_of_turn>|\[/?INST\]"


class _Message(msgspec.Struct):
    content: str = ""


class _Chunk(msgspec.Struct):
    message: _Message = msgspec.field(default_factory=_Message)
    done: bool = False
    done_reason: str = ""
    prompt_eval_count: int = 0
    prompt_eval_cached_count: int | None = None  # older versions do not count them
    eval_count: int = 0


class OllamaModel(ServedModel):
    kind = "Ollama"

    def __init__(
        self,
        server: Server,
        name: str,
        context: int,
        wants_examples: bool,
        control_tokens: list[str],
        think: str | bool,
    ) -> None:
        super().__init__(server, server.root, name, context, wants_examples)
        self._think = think
        server.wait_longer(4)  # Ollama sends nothing while it reads a prompt, which a CPU does slowly
        self._control_token = re.compile("|".join([_USUAL_CONTROL_TOKENS, *map(re.escape, control_tokens)]))

    async def _attempt(self, request: ChatRequest, emit: Emit) -> Completion:
        turns = prefix_turns(request) + history_turns(request)
        body = {
            "model": self.name,
            "messages": [{"role": turn.role, "content": self._defused(turn.text)} for turn in turns],
            "format": step_schema(request),
            "think": self._think,
            "truncate": False,  # an error is better than a prompt that silently lost its start
            "shift": False,
            "options": {
                "temperature": 0,
                "repeat_penalty": 1,  # copying a file's text is repetition
                "num_ctx": self.context,
                "num_predict": self._step_tokens(request),
            },
        }
        step, last = StepReader(emit), None
        async with self._server.stream(f"{self.url}/api/chat", body, emit) as chunks:
            async for data in chunks:
                chunk = self._read(data, _Chunk)
                step.feed(chunk.message.content.replace(_BREAK, ""))
                last = chunk if chunk.done else last
        if last is None:
            raise self._server.cut_stream()
        done = step.finish(cut_off=last.done_reason == "length")
        return done.counted(last.prompt_eval_count, last.prompt_eval_cached_count or 0, last.eval_count)

    def _defused(self, text: str) -> str:
        return self._control_token.sub(lambda token: token[0][0] + _BREAK + token[0][1:], text)


async def control_tokens(server: Server, name: str, shown: dict[str, Any], cache: Path) -> list[str]:
    """The model's control tokens. Its whole vocabulary must be fetched for them, so they are kept."""
    identity = repr((server.root, name, shown.get("modified_at")))
    file = cache / "control-tokens" / f"{hashlib.sha256(identity.encode()).hexdigest()[:24]}.json"
    with suppress(OSError, msgspec.MsgspecError):
        return msgspec.json.decode(file.read_bytes(), type=list[str])
    details = await server.post(f"{server.root}/api/show", {"model": name, "verbose": True})
    info = details.get("model_info") or {}
    vocabulary = zip(
        info.get("tokenizer.ggml.tokens") or (), info.get("tokenizer.ggml.token_type") or (), strict=False
    )
    tokens = [token for token, kind in vocabulary if kind == _CONTROL_TYPE and len(token) > 1]
    private_folder(file.parent)
    write_atomically(file, json.dumps(tokens).encode())
    return tokens
