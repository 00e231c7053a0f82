"""The words of a turn that memories rest on. They share those memories' fate; the rest of it does not."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from troth.memory.items import CURRENT
from troth.memory.tables import Tables
from troth.memory.terms import content_terms
from troth.store.items import ItemRow

_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|(?<=[。！？\n])")
_ASIDES = content_terms("remember note forget forgotten btw ok okay thanks actually now user")
_CHARS_READ = 20_000


class SetAside(NamedTuple):
    quote: str
    status: str
    until: float | None


def sentences(text: str) -> list[str]:
    return [part.strip() for part in _SENTENCE_BREAK.split(text) if part.strip()]


def telling_terms(text: str) -> set[str]:
    return content_terms(text[:_CHARS_READ]) - _ASIDES


def quote_for(statement: str, turn: str) -> str:
    """The sentence that holds most of the statement, or "" when the statement came from elsewhere."""
    terms = telling_terms(statement)
    best = max(sentences(turn[:_CHARS_READ]), key=lambda part: len(content_terms(part) & terms), default="")
    return best if terms and len(content_terms(best) & terms) >= len(terms) / 2 else ""


def rests_on(statement: str, words: str) -> bool:
    return bool(terms := telling_terms(statement)) and terms <= telling_terms(words)


def set_aside(tables: Tables, turns: Iterable[int]) -> dict[int, list[SetAside]]:
    """For each turn that has any, the quotes of its rejected and superseded memories."""
    links = [link for link in tables.links.reaching(turns, "source", "restates") if link.quote]
    memories = tables.items.numbered(link.item for link in links) if links else {}
    found: dict[int, list[SetAside]] = {}
    for link in links:
        if (memory := memories.get(link.item)) and memory.status not in CURRENT:
            found.setdefault(link.target, []).append(SetAside(link.quote, memory.status, memory.until))
    return found


def without(text: str, quotes: Iterable[SetAside]) -> str:
    for each in quotes:
        text = text.replace(each.quote, "[…]")
    return text


def update_turns(tables: Tables, memory: ItemRow, was_reworded_at: float | None = None) -> None:
    """A turn that says nothing else takes the status of the memories that quote it."""
    links = [link for link in tables.links.leaving([memory.number], "source", "restates") if link.quote]
    aside = set_aside(tables, (link.target for link in links))
    turns = tables.items.numbered(link.target for link in links)
    for link in links:
        turn, quotes = turns[link.target], aside.get(link.target, [])
        if was_reworded_at is not None:
            quotes = [*quotes, SetAside(link.quote, "superseded", was_reworded_at)]
        if turn.status == "confirmed":
            continue
        if quotes and not telling_terms(without(turn.text, quotes)):
            first = min(quotes, key=lambda each: each.status != "rejected")
            tables.items.change(turn, status=first.status, until=first.until)
        elif turn.status != "pending":
            tables.items.change(turn, status="pending", until=None)
