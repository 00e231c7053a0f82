"""The models that the settings name, each with the settings that reach it."""

from typing import NamedTuple
from urllib.parse import urlsplit

import msgspec

from troth.base.errors import ModelError
from troth.base.network import is_loopback, root_of
from troth.base.settings import Settings
from troth.base.targets import TIERS, SettingNames, Target, Tier
from troth.models.credentials.finding import variable
from troth.models.providers.address import base_url
from troth.models.providers.table import PROVIDERS, provider_in


class Candidate(NamedTuple):
    settings: Settings  # as if it were the only model
    tier: Tier | None = None
    key_variable: str | None = None

    @property
    def name(self) -> str:
        return str(Target(model=self.settings.model, url=self.settings.model_url))

    @property
    def is_local(self) -> bool:
        """On this machine, or on a host that the user calls their own."""
        return is_local(self.settings.model_url, self.settings.model, self.settings)

    def with_key(self) -> Settings:
        if self.key_variable is None:
            return self.settings
        if (key := variable(self.key_variable, self.settings)) is None:
            raise ModelError(f"{self.name} takes its key from {self.key_variable}, which is not set. Set it.")
        return msgspec.structs.replace(self.settings, api_key=key)


def tiers_of(settings: Settings) -> list[Candidate]:
    """Lowest first. `model` is the standard tier unless that is set, and with no tiers it is the only one."""
    if not settings.tiers:
        return [Candidate(settings)]
    named = {tier: _candidate(target, settings, tier) for tier, target in settings.tiers.items()}
    if settings.model or settings.model_url:
        named.setdefault("standard", Candidate(settings, "standard"))
    return [named[tier] for tier in TIERS if tier in named]


def fallbacks_of(settings: Settings) -> list[Candidate]:
    return [_candidate(target, settings, None) for target in settings.fallback]


def fast_model_of(settings: Settings) -> Candidate | None:
    """With no URL, `fast_model` is a provider's model, or a name on `model_url`."""
    if not (settings.fast_model or settings.fast_model_url):
        return _candidate(settings.tiers["fast"], settings, "fast") if "fast" in settings.tiers else None
    target = Target(model=settings.fast_model, url=settings.fast_model_url or settings.model_url)
    alone = _candidate(target, settings, None).settings
    names = SettingNames("fast_model_url", "fast_model", "fast_model_api_key")
    return Candidate(
        msgspec.structs.replace(alone, names=names, api_key=settings.fast_model_api_key or alone.api_key)
    )


def candidate_for(target: Target, settings: Settings) -> Candidate:
    """With the prices and the key that it has as a tier or a fallback."""
    named = (*tiers_of(settings), *fallbacks_of(settings))
    return next((each for each in named if each.name == str(target)), _candidate(target, settings, None))


def has_conversations(url: str | None, settings: Settings) -> bool:
    """Whether that server may hold a session's prompt, which side work must not evict."""
    return root_of(url) in {root_of(each.settings.model_url) for each in tiers_of(settings)}


def ollama_url(settings: Settings) -> str:
    return base_url(PROVIDERS["ollama"], settings)


def is_local(url: str | None, model: str | None, settings: Settings) -> bool:
    if (model or "").endswith((":cloud", "-cloud")):  # Ollama passes these on
        return False
    if url is None and (found := provider_in(model)):
        if found[0].key_variables:
            return False
        url = ollama_url(settings)
    urls = [url] if url else settings.discover
    own = ("0.0.0.0", *map(str.lower, settings.own_hosts))
    return all(is_loopback(each) or urlsplit(each).hostname in own for each in urls)


def _candidate(target: Target, settings: Settings, tier: Tier | None) -> Candidate:
    server = _server(target.url, target.model)
    is_same_server = server and server == _server(settings.model_url, settings.model)
    alone = msgspec.structs.replace(
        settings,
        names=SettingNames.of_target(tier),
        model=target.model,
        model_url=target.url,
        api_key=settings.api_key if is_same_server else None,
        context=target.context,
        input_price=target.input_price,
        cached_price=target.cached_price,
        output_price=target.output_price,
    )
    return Candidate(alone, tier, target.key_variable)


def _server(url: str | None, model: str | None) -> str:
    """Or the provider. `api_key` goes to no other."""
    return root_of(url) or (found[0].name if (found := provider_in(model)) else "")
