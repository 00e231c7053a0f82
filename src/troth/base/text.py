"""Small checks and repairs for text that comes from outside."""

import difflib
import re
import secrets
from collections.abc import Iterable

from troth.base.errors import UsageError

FORGOTTEN = "[forgotten]"

_SURROGATE = re.compile("[\ud800-\udfff]")


def well_formed(text: str) -> str:
    """Replace lone surrogates, which neither UTF-8 nor the database can hold."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def required_text(value: object, what: str, limit: int) -> str:
    if not isinstance(value, str):
        raise UsageError(f"{what} must be a string, not {type(value).__name__}.")
    if len(value) > limit:
        raise UsageError(f"{what} has {len(value):,} characters; the limit is {limit:,}. Shorten it.")
    if not value.strip():
        raise UsageError(f"{what} is empty. Give some text.")
    return well_formed(value)


def one_line(text: str, width: int) -> str:
    flat = " ".join(text[: width * 8].split())
    return flat if len(flat) <= width else flat[: width - 1] + "…"


def phrase_pattern(text: str) -> re.Pattern[str]:
    """Matches the text in any case and with any spacing."""
    return re.compile(r"\s+".join(map(re.escape, text.split())), re.IGNORECASE)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(choices), n=1)
    return f" Did you mean {close[0]}?" if close else ""


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def new_id(prefix: str) -> str:
    """Random, so that several machines can share a store, and short enough to type."""
    return prefix + secrets.token_hex(6)
