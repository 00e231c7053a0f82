"""Searching what a session once held: its stored messages, and the whole of its long results."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from troth.base.text import one_line
from troth.memory.terms import COMMON
from troth.store.sessions import SessionStore

_WORDS = 8
_AROUND = 120
_WHO = {"user": "the user", "assistant": "the agent", "result": "a result"}


class Passage(NamedTuple):
    origin: str
    excerpt: str
    whole: str
    start: int


def search_history(
    sessions: SessionStore, session: str, query: str, before: int, limit: int
) -> list[Passage]:
    """Those with the most, and the rarest, of the query's words; among equals the newest."""
    words = [word for word in re.findall(r"\w+(?:[.-]\w+)*", query[:1000].lower()) if word not in COMMON]
    words = sorted(dict.fromkeys(words), key=len, reverse=True)[:_WORDS]
    texts = dict(_texts(sessions.bodies_holding(session, words, before))) if words else {}
    held = {text: [word for word in words if word in text.lower()] for text in texts}
    holders = {word: sum(word in each for each in held.values()) for word in words}
    ranked = sorted(
        filter(held.get, reversed(texts)), key=lambda text: -sum(1 + 1 / holders[w] for w in held[text])
    )
    passages: dict[str, Passage] = {}
    for text in ranked[: limit * 3]:
        start = _best_place(text.lower(), sorted(held[text], key=holders.__getitem__))
        excerpt = one_line(text[start : start + _AROUND * 3], _AROUND * 3)
        passages.setdefault(excerpt, Passage(texts[text], excerpt, text, start))
    return list(passages.values())[:limit]


def _texts(bodies: list[str]) -> Iterator[tuple[str, str]]:
    for message in map(json.loads, bodies):
        if who := _WHO.get(message.get("type", "result")):
            calls = (
                f"{call['name']} {json.dumps(call['arguments'], ensure_ascii=False)}"
                for call in message.get("calls", ())
            )
            parts = [message.get("text", ""), message.get("material", ""), *message.get("files", ()), *calls]
            yield "\n".join(filter(None, parts)), f"{who} of {message['tool']}" if "tool" in message else who


def _best_place(text: str, words: list[str]) -> int:
    """Near the rarest word, where most of the others are."""
    places = [
        max(0, found.start() - _AROUND)
        for found, _ in zip(re.finditer(re.escape(words[0]), text), range(500), strict=False)
    ]
    return max(places, key=lambda at: sum(word in text[at : at + _AROUND * 3] for word in words))
