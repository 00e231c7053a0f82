"""Finding a model: the configured one, else one running locally, else one that troth manages."""

import asyncio
import time
from pathlib import PurePath
from typing import Any

from troth.base.errors import ModelError, NoModelServer, Outage
from troth.base.events import Emit, Notice
from troth.base.network import api_of
from troth.base.settings import Settings
from troth.base.threads import in_background
from troth.models.chat import ChatModel
from troth.models.llama_server import LlamaServerModel
from troth.models.managed.catalogue import is_managed_name
from troth.models.ollama import OllamaModel, control_tokens
from troth.models.openai import OpenAIModel
from troth.models.providers.failures import own_server_advice
from troth.models.providers.table import Provider, provider_in
from troth.models.side import least_thinking
from troth.models.transport import Server, with_retries

_SMALL_MODEL_PARAMETERS = 3.5e9
_ASSUMED_CONTEXT = 32_768
_OLLAMA_CONTEXT = 16_384
_LOADING_SECONDS = 45


async def connect(settings: Settings, emit: Emit) -> ChatModel:
    if model := await find_running(settings, emit):
        return model
    from troth.models.managed.service import ensure_running

    running = await in_background(lambda: ensure_running(settings, emit))
    server = _server(running.url, running.api_key, settings)
    return await _open(server, running.model, settings, emit, context=running.context)


async def find_running(settings: Settings, emit: Emit) -> ChatModel | None:
    """A server that someone else runs."""
    if settings.model_url:
        server = _server(settings.model_url, settings.api_key, settings)
        return await _open(server, settings.model, settings, emit)
    if named := provider_in(settings.model):
        return await _open_provider(*named, settings, emit)
    if settings.model and is_managed_name(settings.model):
        return None
    for url in settings.discover:
        # The key is for a server that the user named, not for whatever holds a well-known port.
        server = _server(url, None, settings)
        try:
            return await _open(server, settings.model, settings, emit, discovered=True)
        except NoModelServer:
            continue
        except ModelError as error:
            emit(Notice(f"Passing over {url}. {error}", "warning"))
    return None


def _server(url: str, key: str | None, settings: Settings) -> Server:
    return Server(url, key, settings.model_timeout, own_server_advice(settings.names))


async def _open_provider(provider: Provider, name: str, settings: Settings, emit: Emit) -> ChatModel:
    from troth.models.providers.opening import ollama_server, open_hosted

    if provider.name != "ollama":
        return await open_hosted(provider, name, settings)
    server = ollama_server(provider, name, settings)
    try:
        await server.probe(f"{server.root}/api/version")  # fails at once where nothing listens
        return await _ollama(server, name, settings, None, emit)
    except BaseException:
        await server.close()
        raise


async def _open(
    server: Server,
    name: str | None,
    settings: Settings,
    emit: Emit,
    context: int | None = None,
    discovered: bool = False,
) -> ChatModel:
    try:
        api_url = api_of(server.url)
        props, (_, tags), (_, listing) = await _look(server, api_url, emit)
        entries = [entry for entry in _list(listing.get("data")) if isinstance(entry.get("id"), str)]
        if isinstance(props.get("default_generation_settings"), dict) and props.get("role") != "router":
            return _llama_server(server, props, entries, settings)
        if isinstance(tags.get("models"), list) and all("digest" in tag for tag in _list(tags["models"])):
            return await _ollama(server, name or await _ollama_default(server, tags), settings, context, emit)
        if discovered:
            raise NoModelServer(f"{server.url} is neither llama-server nor Ollama.")
        return _openai(server, api_url, name, entries, settings)
    except BaseException:
        await server.close()
        raise


async def _look(
    server: Server, api_url: str, emit: Emit
) -> tuple[dict[str, Any], tuple[int, dict[str, Any]], tuple[int, dict[str, Any]]]:
    """Ask what kind of server this is, waiting while it loads its model."""
    patience = min(_LOADING_SECONDS, server.timeout)
    deadline = time.monotonic() + patience
    has_told = False
    while True:
        (status, props), tags, listing = await asyncio.gather(
            *map(server.probe, (f"{server.root}/props", f"{server.root}/api/tags", f"{api_url}/models"))
        )
        if status != 503 or "loading" not in str(props).lower():
            return props, tags, listing
        if time.monotonic() > deadline:
            raise Outage(
                f"The server at {server.url} is still loading its model after {patience:g} seconds. "
                "Try again when it is ready."
            )
        if not has_told:
            emit(Notice(f"Waiting while the server at {server.url} is loading its model."))
            has_told = True
        await asyncio.sleep(0.25)


def _llama_server(
    server: Server, props: dict[str, Any], entries: list[dict[str, Any]], settings: Settings
) -> ChatModel:
    entry = entries[0] if entries else {}
    return LlamaServerModel(
        server,
        props,
        name=PurePath(entry.get("id") or "llama-server").name,
        context=_count(props["default_generation_settings"].get("n_ctx")) or settings.context or 4096,
        wants_examples=_wants_examples((entry.get("meta") or {}).get("n_params"), settings),
    )


async def _ollama(
    server: Server, name: str, settings: Settings, context: int | None, emit: Emit
) -> ChatModel:
    shown = await with_retries(
        lambda _: server.post(f"{server.root}/api/show", {"model": name}), emit, bool(settings.fallback)
    )
    info = shown.get("model_info") or {}
    trained = _count(info.get(f"{info.get('general.architecture')}.context_length")) or _OLLAMA_CONTEXT
    return OllamaModel(
        server,
        name,
        context=min(trained, context or settings.context or _OLLAMA_CONTEXT),
        wants_examples=_wants_examples(info.get("general.parameter_count"), settings),
        control_tokens=await control_tokens(server, name, shown, settings.cache),
        think=least_thinking(shown),
    )


async def _ollama_default(server: Server, tags: dict[str, Any]) -> str:
    """The model in memory, else the newest; never an embedder, nor one that runs in Ollama's cloud."""
    _, loaded = await server.probe(f"{server.root}/api/ps")
    for entry in _list(loaded.get("models")) + _list(tags["models"]):
        if entry.get("name") and not entry.get("remote_host"):
            shown = await server.post(f"{server.root}/api/show", {"model": entry["name"]})
            if "completion" in shown.get("capabilities", ["completion"]):
                return str(entry["name"])
    raise ModelError(f"Ollama at {server.url} has no local chat model. Get one with `ollama pull qwen3:4b`.")


def _openai(
    server: Server, api_url: str, name: str | None, entries: list[dict[str, Any]], settings: Settings
) -> ChatModel:
    chat_models = [entry["id"] for entry in entries if "embed" not in entry["id"]]
    if not name and len(chat_models) > 1:
        raise ModelError(
            f"The server at {server.url} has {len(chat_models)} models. "
            f"Set {settings.names.model} to one, such as: {', '.join(chat_models[:5])}."
        )
    name = name or next(iter(chat_models), "default")
    entry = next((entry for entry in entries if entry["id"] == name), {})
    told = _count(entry.get("max_model_len")) or _count(entry.get("context_length"))
    return OpenAIModel(server, api_url, name, settings.context or told or _ASSUMED_CONTEXT)


def _wants_examples(parameters: object, settings: Settings) -> bool:
    if settings.examples != "auto":
        return settings.examples == "always"
    return _count(parameters) < _SMALL_MODEL_PARAMETERS


def _count(value: object) -> int:
    return value if isinstance(value, int) and value > 0 else 0


def _list(value: object) -> list[dict[str, Any]]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []
