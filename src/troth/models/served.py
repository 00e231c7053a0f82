"""What the back ends share: a server, retries, and chunks checked against their shape."""

from abc import ABC, abstractmethod
from typing import Any, TypeVar

import msgspec

from troth.base.errors import ModelError
from troth.base.events import Emit
from troth.models.chat import ChatRequest, Completion
from troth.models.steps import output_budget
from troth.models.transport import Server, with_retries

T = TypeVar("T")


class ServedModel(ABC):
    holds_one_prompt = True
    has_fallback = False

    def __init__(self, server: Server, url: str, name: str, context: int, wants_examples: bool) -> None:
        self._server = server
        self.url = url
        self.name = name
        self.context = context
        self.wants_examples = wants_examples

    async def complete(self, request: ChatRequest, emit: Emit) -> Completion:
        if request.picture and self.holds_one_prompt:
            raise ModelError(
                f"{self.name} cannot be shown a picture here. Set vision_model or vision_model_url."
            )
        if request.is_aside:
            return await self._attempt(request, emit)
        return await with_retries(lambda emit: self._attempt(request, emit), emit, self.has_fallback)

    async def close(self) -> None:
        await self._server.close()

    @abstractmethod
    async def _attempt(self, request: ChatRequest, emit: Emit) -> Completion: ...

    def _step_tokens(self, request: ChatRequest) -> int:
        """The limit on output under a grammar."""
        usual = request.max_tokens or output_budget(self.context, self.wants_examples)
        return usual if request.affordable_tokens is None else max(1, min(usual, request.affordable_tokens))

    def _read(self, data: dict[str, Any], shape: type[T]) -> T:
        try:
            return msgspec.convert(data, shape)
        except msgspec.ValidationError as error:
            raise self._server.unexpected(error) from error
