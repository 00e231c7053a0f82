"""A model as the settings name it, for a tier or as a fallback."""

from typing import Annotated, Literal, NamedTuple, get_args

import msgspec

from troth.base.errors import UsageError
from troth.base.network import is_server_url
from troth.base.text import did_you_mean

Tier = Literal["fast", "light", "standard", "strong", "best"]
TIERS: tuple[Tier, ...] = get_args(Tier)
Price = Annotated[float, msgspec.Meta(ge=0, le=10**6)]  # dollars for a million tokens
Context = Annotated[int, msgspec.Meta(ge=1024, le=10**9)]


class Target(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    model: str | None = None  # PROVIDER/NAME, a managed model, or a name on `url`
    url: str | None = None
    key_variable: str | None = None  # the variable that holds the key for `url`
    context: Context | None = None
    input_price: Price | None = None
    cached_price: Price | None = None
    output_price: Price | None = None

    def __str__(self) -> str:
        return "#".join(filter(None, [self.url, self.model])) or "the local model"


class SettingNames(NamedTuple):
    """What a model's errors tell the user to change."""

    url: str = "TROTH_MODEL_URL"
    model: str = "TROTH_MODEL"
    key: str = "TROTH_API_KEY"
    context: str = "TROTH_CONTEXT"

    @classmethod
    def of_target(cls, tier: Tier | None) -> "SettingNames":
        whose = f"the {tier} tier's" if tier else "the fallback's"
        return cls(*(f"{whose} {key}" for key in ("url", "model", "key_variable", "context")))


def parse_target(given: object, source: str) -> Target:
    """From a table, or from a text: a model, or URL[#NAME]."""
    if isinstance(given, str):
        url, _, name = given.strip().partition("#")
        given = {"url": url, "model": name or None} if "://" in url else {"model": given.strip()}
    try:
        target = msgspec.convert(given, Target)
    except msgspec.ValidationError as error:
        keys = ", ".join(Target.__struct_fields__)
        raise UsageError(f"{source} must be a model, or a table with some of {keys}: {error}.") from error
    if not (target.model or target.url):
        raise UsageError(f'{source} needs a model, such as "anthropic/claude-haiku-4-5", or a url.')
    if target.key_variable and not target.url:
        raise UsageError(f"key_variable in {source} needs a url. For a provider, use `troth models login`.")
    if target.url and not is_server_url(target.url):
        raise UsageError(f"The url of {source} must be like http://127.0.0.1:8080, with no password in it.")
    return target


def parse_fallback(given: object, source: str) -> tuple[Target, ...]:
    listed = given.replace(",", " ").split() if isinstance(given, str) else given
    return tuple(parse_target(each, source) for each in (listed if isinstance(listed, list) else [listed]))


def parse_tiers(given: object, source: str) -> dict[Tier, Target]:
    """Cheapest first. A variable has them as TIER=MODEL, with commas or spaces between."""
    if isinstance(given, str):
        given = dict(each.partition("=")[::2] for each in given.replace(",", " ").split())
    if not isinstance(given, dict):
        raise UsageError(f"{source} must be a table, headed [tiers].")
    for name in given:
        tier_named(name, f"{source} has")
    return {tier: parse_target(given[tier], f"{tier} of {source}") for tier in TIERS if tier in given}


def tier_named(name: object, opening: str = "There is") -> Tier:
    for tier in TIERS:
        if tier == name:
            return tier
    hint = did_you_mean(str(name), TIERS) or f" The tiers are: {', '.join(TIERS)}."
    raise UsageError(f"{opening} no such tier as {str(name)[:80]!r}.{hint}")
