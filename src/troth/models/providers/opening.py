"""From `PROVIDER/NAME` to a model. Nothing is sent until it is asked something."""

from troth.base.discovery import in_package
from troth.base.errors import ModelError, UsageError
from troth.base.network import is_loopback
from troth.base.settings import Settings
from troth.base.threads import in_background
from troth.models.credentials.finding import key_for
from troth.models.openai import OpenAIModel
from troth.models.prices import listing_for
from troth.models.providers.address import base_url
from troth.models.providers.anthropic import AnthropicModel, MiniMaxModel
from troth.models.providers.calling import CallingModel
from troth.models.providers.deepseek import DeepSeekModel
from troth.models.providers.failures import Advice
from troth.models.providers.gemini import GeminiModel
from troth.models.providers.openrouter import OpenRouterModel
from troth.models.providers.responses import ResponsesModel
from troth.models.providers.table import Provider
from troth.models.transport import Server

_BACK_ENDS: tuple[type[CallingModel], ...] = (
    *(OpenAIModel, ResponsesModel, AnthropicModel, GeminiModel),
    *(DeepSeekModel, MiniMaxModel, OpenRouterModel),
)
_ASSUMED_CONTEXT = 128_000  # of a model too new for the price table


async def open_hosted(provider: Provider, name: str, settings: Settings) -> CallingModel:
    """`settings.model` names it."""
    _check_name(provider, name)
    url = base_url(provider, settings)
    if url.startswith("http:") and not is_loopback(url):
        raise UsageError(f"{provider.url_variable} would send the key unencrypted. Give an https:// URL.")
    key, context = await in_background(
        lambda: (_key(provider, settings), settings.context or listing_for(settings).context)
    )
    back_end = _back_end(provider)
    server = Server(url, key, settings.model_timeout, _advice(provider, settings), back_end.headers(key))
    model = back_end(server, back_end.api_url(url), name, context or _ASSUMED_CONTEXT)
    model.kind = provider.name
    return model


def _back_end(provider: Provider) -> type[CallingModel]:
    added = in_package(__package__, "BACK_END") if provider.speaks else ()
    by_kind = {each.kind: each for each in (*_BACK_ENDS, *added)}
    return by_kind.get(provider.name) or by_kind[provider.speaks]


def ollama_server(provider: Provider, name: str, settings: Settings) -> Server:
    _check_name(provider, name)
    advice = Advice(
        server="Ollama server",
        url_setting=provider.url_variable,
        absent=f"Start it with `ollama serve`, or correct {provider.url_variable}.",
        key=f"troth sends Ollama no key. Sign in with `ollama signin`, or correct {provider.url_variable}.",
        request=f"Check the name, or get the model with `ollama pull {name}`.",
        too_long=f"or set {settings.names.context} to a size that the model has",
    )
    return Server(base_url(provider, settings), None, settings.model_timeout, advice)


def _check_name(provider: Provider, name: str) -> None:
    if not name or " " in name or not name.isprintable():
        example = f"{provider.name}/{provider.example}"
        raise UsageError(f'{provider.name} is a provider. Name one of its models too, as in "{example}".')


def _key(provider: Provider, settings: Settings) -> str:
    key, fix = key_for(provider, settings), _advice(provider, settings).key
    if not key:
        raise ModelError(f"There is no key for {provider.name}. {fix}")
    if not (key.isascii() and key.isprintable()) or " " in key:
        raise ModelError(f"The key for {provider.name} holds a character that no key has. {fix}")
    return key


def _advice(provider: Provider, settings: Settings) -> Advice:
    later = "Try again later, or name a `fallback` in the settings."
    return Advice(
        server=f"{provider.name} API",
        url_setting=provider.url_variable,
        absent=f"Check the network, and {provider.url_variable} if you have set it.",
        key=f"Run `troth models login {provider.name}`, or set {provider.key_variables[0]}.",
        request=f'Check the model\'s name, which looks like "{provider.name}/{provider.example}".',
        busy=later,
        cut=later,
        slow="It may be reasoning, or its provider busy.",
        too_long=f"or set {settings.names.context} to the model's size",
    )
