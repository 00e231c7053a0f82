"""Finding what is worth keeping, without a model. English only, and in doubt nothing: the episode remains."""

import re
import tomllib
from pathlib import Path
from typing import NamedTuple

from troth.memory.learn.sentences import statements


class Found(NamedTuple):
    quote: str
    kind: str


_LONGEST = 300
_MOST_IN_A_TURN = 8

_FILE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
_PARTS = _FILE["parts"] | {name: "|".join(words) for name, words in _FILE["lists"].items()}


def _pattern(expression: str) -> re.Pattern[str]:
    return re.compile(re.sub(r"<(\w+)>", lambda name: _PARTS[name[1]], expression), re.IGNORECASE)


_OPENER, _TOLD_TO_KEEP, _PASSING = map(_pattern, ("<opener>", "<told_to_keep>", "<passing>"))
_REQUEST = _pattern(r"(?:<requests>)\b")
_KINDS = [(rule["kind"], _pattern(rule["pattern"])) for rule in _FILE["rules"]]


def found_by_rules(message: str) -> list[Found]:
    return [found for clause in statements(message) if (found := _in_clause(clause))][:_MOST_IN_A_TURN]


def without_opener(clause: str) -> tuple[str, bool]:
    """The clause from its first telling word, and whether the user asked for it to be kept."""
    plain = clause.replace("’", "'")
    start = opener.end() if (opener := _OPENER.match(plain)) else 0
    told = _TOLD_TO_KEEP.match(plain, start)
    return clause[told.end() if told else start :].rstrip(",;: "), told is not None


def is_for_now(clause: str) -> bool:
    """A one-off request, or a passing state."""
    quote, was_told = without_opener(clause)
    return not was_told and bool(_REQUEST.match(quote) or _PASSING.search(quote))


def _in_clause(clause: str) -> Found | None:
    quote, was_told = without_opener(clause)
    plain = quote.replace("’", "'")
    if len(plain) > _LONGEST or " " not in plain:
        return None
    kind = next((kind for kind, pattern in _KINDS if pattern.match(plain)), None)
    if was_told and plain.lower().startswith("to "):
        return Found(quote[3:], "next_step")
    if was_told:
        return Found(quote, kind or "fact")
    return Found(quote, kind) if kind and not _PASSING.search(plain) else None
