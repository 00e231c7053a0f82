"""Asking a multimodal model about a picture, in a request of its own."""

import asyncio
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from troth.base.errors import ModelError
from troth.base.events import Emit
from troth.base.network import api_of, root_of
from troth.base.settings import Settings
from troth.base.targets import Target
from troth.models.chat import ChatModel, ChatRequest, Completion, Picture, UserMessage
from troth.models.lineup import Candidate, candidate_for
from troth.models.providers.address import base_url
from troth.models.providers.failures import Advice, Rejected, own_server_advice
from troth.models.providers.opening import open_hosted
from troth.models.providers.pictures import provider_for_pictures, settings_for_pictures
from troth.models.providers.table import PROVIDERS
from troth.models.side import SIDE_SLOT, Usage
from troth.models.transport import Server, with_retries

_MOST_TOKENS = 600
_MOST_UNDER_A_BUDGET = 4096  # no server refuses this as too high
_FIX = (
    "Set vision_model_url to a server whose model can (llama-server with --mmproj, Ollama or a provider), "
    "or vision_model to such a model on this server."
)


class _Message(msgspec.Struct):
    content: str | None = None


class _Choice(msgspec.Struct):
    message: _Message


class _Answer(msgspec.Struct):
    choices: list[_Choice] = []
    message: _Message | None = None  # Ollama's
    usage: Usage | None = None


class Question(NamedTuple):
    picture: Picture
    text: str
    affordable_tokens: int | None


def who_looks(settings: Settings, own: Candidate, chat: ChatModel) -> Candidate:
    """`own` is what `chat` was opened from."""
    if named := provider_for_pictures(settings, chat):
        return candidate_for(Target(model=f"{named[0].name}/{named[1]}"), settings)
    url, name = settings.vision_model_url or chat.url, settings.vision_model
    if root_of(url) == root_of(chat.url) and name in (None, chat.name):
        return own
    return candidate_for(Target(url=url, model=name), settings)


async def ask_about(
    question: Question, settings: Settings, own: Candidate, chat: ChatModel, emit: Emit
) -> Completion:
    named = provider_for_pictures(settings, chat)
    if named and named[0].name == "ollama":
        url = base_url(named[0], settings)
        settings = replace(settings, vision_model_url=url, vision_model=named[1], vision_model_api_key=None)
    elif named:
        model = await open_hosted(*named, settings_for_pictures(*named, settings))
        try:
            return await _ask_hosted(question, model, emit)
        finally:
            await model.close()
    elif chat.kind in PROVIDERS and not settings.vision_model_url:
        return await _ask_hosted(question, chat, emit)
    return await _ask_server(question, settings, own, chat, emit)


async def _ask_hosted(question: Question, model: ChatModel, emit: Emit) -> Completion:
    picture, text, most = question
    request = ChatRequest(
        system="", tools=(), messages=[UserMessage(text)], picture=picture, affordable_tokens=most
    )
    try:
        return await model.complete(request, emit)
    except Rejected as error:
        fix = 'If the model cannot see, set vision_model to one that can, as "PROVIDER/NAME".'
        raise ModelError(f"{error} {fix}") from error


async def _ask_server(
    question: Question, settings: Settings, own: Candidate, chat: ChatModel, emit: Emit
) -> Completion:
    url = settings.vision_model_url or chat.url
    is_shared = root_of(url) == root_of(chat.url)
    # Each key goes only to the server that it was set for, whichever tier or fallback has the turn.
    keys = (
        (settings.vision_model_url or settings.model_url, settings.vision_model_api_key),
        (own.settings.model_url, own.with_key().api_key),
        (settings.model_url, settings.api_key),
    )
    key = next((key for home, key in keys if key and root_of(home) == root_of(url)), None)
    server = Server(url, key, settings.model_timeout, _advice(settings, own))
    try:
        return await _Seer(server, settings.vision_model, chat if is_shared else None, emit).ask(question)
    except ModelError as error:  # as an outage or a full context, it would be taken for the chat model's
        raise ModelError(str(error)) from error
    finally:
        await server.close()


class _Seer:
    def __init__(self, server: Server, name: str | None, chat: ChatModel | None, emit: Emit) -> None:
        """`chat` is the conversation's model, if it is on this server."""
        self._server, self._chat, self._emit = server, chat, emit
        self._name = name or (chat.name if chat else None)

    async def ask(self, question: Question) -> Completion:
        server, (picture, text, most) = self._server, question
        props: dict[str, Any] = {}
        tags: dict[str, Any] = {}
        if not self._chat or self._chat.holds_one_prompt:
            (_, props), (_, tags) = await asyncio.gather(
                *(server.probe(f"{server.root}/{route}") for route in ("props", "api/tags"))
            )
        is_llama = "default_generation_settings" in props and props.get("role") != "router"
        if not is_llama and isinstance(tags.get("models"), list):
            return await self._ask_ollama(picture.base64, text, tags["models"])
        options: dict[str, Any] = {"model": self._name} if self._name else {}
        if is_llama or (self._chat and self._chat.kind == "llama-server"):
            options |= self._llama_options(props)
        if most is not None:
            options["max_tokens"] = min(most, options.get("max_tokens", _MOST_UNDER_A_BUDGET))
        parts = [
            {"type": "image_url", "image_url": {"url": picture.data_url}},
            {"type": "text", "text": text},
        ]
        body = options | {"messages": [{"role": "user", "content": parts}]}
        return await self._post(f"{api_of(server.url)}/chat/completions", body)

    def _llama_options(self, props: dict[str, Any]) -> dict[str, Any]:
        if not (isinstance(abilities := props.get("modalities"), dict) and abilities.get("vision")):
            raise self._blind()
        options = {
            "temperature": 0,
            "max_tokens": _MOST_TOKENS,
            "chat_template_kwargs": {"enable_thinking": False},
        }
        # With one slot, a request that names none lets the server set the conversation's cache aside.
        slots = props.get("total_slots")
        return options | {"id_slot": SIDE_SLOT} if isinstance(slots, int) and slots > SIDE_SLOT else options

    async def _ask_ollama(self, data: str, question: str, models: list[Any]) -> Completion:
        local = (
            each.get("name") for each in models if isinstance(each, dict) and not each.get("remote_host")
        )
        for name in [self._name] if self._name else local:
            shown = await self._server.post(f"{self._server.root}/api/show", {"model": name})
            if "vision" in (shown.get("capabilities") or ()):
                break
        else:
            raise self._blind()
        options = {"temperature": 0, "num_predict": _MOST_TOKENS}
        if self._chat and name == self._chat.name:
            options["num_ctx"] = self._chat.context  # with another, Ollama loads the model anew
        message = {"role": "user", "content": question, "images": [data]}
        body = {"model": name, "messages": [message], "stream": False, "think": False, "options": options}
        return await self._post(f"{self._server.root}/api/chat", body)

    async def _post(self, url: str, body: dict[str, Any]) -> Completion:
        try:
            answer = msgspec.convert(
                await with_retries(lambda _: self._server.post(url, body), self._emit), _Answer
            )
        except msgspec.ValidationError as error:
            raise self._server.unexpected(error) from error
        message = answer.choices[0].message if answer.choices else answer.message
        return (answer.usage or Usage()).of((message and message.content) or "")

    def _blind(self) -> ModelError:
        return ModelError(f"{self._name or 'The model'} at {self._server.url} cannot see pictures. {_FIX}")


def _advice(settings: Settings, own: Candidate) -> Advice:
    names = own.settings.names
    if settings.vision_model_url:
        names = names._replace(url="vision_model_url", key="vision_model_api_key")
    request = f"The picture may be damaged, or the model may not see. {_FIX}"
    return own_server_advice(names)._replace(request=request)
