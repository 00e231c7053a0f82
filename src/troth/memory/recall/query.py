"""Reading a query: its terms, whom and when it asks about, and what sort of answer it wants."""

import re
from dataclasses import dataclass
from datetime import datetime

from troth.base import limits
from troth.memory.checks import ASSISTANTS, USERS
from troth.memory.recall.catalog import Catalog
from troth.memory.recall.dates import Period, periods_in
from troth.memory.recall.entries import speaker_id
from troth.memory.terms import COMMON, fold, searched_terms, words

CHARS_READ = 2_000

_QUESTION = re.compile(r"[?？]|^\W*(?:wh\w+|how|is|are|was|were|do|does|did|has|have|can|tell)\b")
_WHEN = re.compile(
    r"\bwhen (?:is|was|are|were|do|does|did|will|has|have)\b|how long|(?:what|which) (?:year|month|day|date)"
)
_WANTS_NAME = re.compile(r"\b(?:where|who|whom|which|names?|called)\b")
_OF_THE_PAST = re.compile(
    r"\b(?:did|was|were|before|used to|previous(?:ly)?|former(?:ly)?|old|earlier|history|ever)\b"
)
_OF_THE_ASSISTANT = re.compile(r"\b(?:did you|you (?:\w+ed|said|told|gave|wrote|sent)|your|assistant)\b")
_OF_THE_USER = re.compile(r"\b(?:i|my|mine|our|user)\b")
_SPECIFIC = re.compile(r"(?<=[\w,] )[A-Z][^\W_]+|[^\W_]*\d[^\W_]*")


@dataclass(frozen=True)
class Query:
    text: str
    terms: dict[str, str]  # each with the word that it came from
    specifics: set[str]  # the terms of names and numbers, for which nothing similar will do
    speakers: dict[int, str]  # by id, with the word that names each, in the order named
    other_role: int  # the assistant in a question about the user, or the reverse; else 0
    periods: list[Period]
    is_question: bool
    asks_when: bool
    wants_name: bool
    is_of_the_past: bool


def read_query(text: str, catalog: Catalog, now: float) -> Query:
    if len(text) > CHARS_READ:  # a long message tends to ask at its start or its end
        text = f"{text[: CHARS_READ // 2]}\n{text[-CHARS_READ // 2 :]}"
    lowered = text.lower()
    first, last = (datetime.fromtimestamp(at).year for at in catalog.span)
    periods, undated = periods_in(text, datetime.fromtimestamp(now), range(max(first, last - 30), last + 1))
    is_question = bool(_QUESTION.search(lowered))
    speakers = _speakers(text, catalog)
    names = {term for name in speakers.values() for term in searched_terms(name)}
    every = searched_terms(text)
    telling = {term: word for term, word in every.items() if word not in COMMON}
    kept = (
        searched_terms(undated).keys() if is_question else every.keys()
    )  # a bare date may be the text sought
    terms = {term: word for term, word in telling.items() if term in kept and term not in names}
    terms = dict(list((terms or telling or every).items())[: limits.QUERY_TERMS])
    other_role = (
        "user" if _OF_THE_ASSISTANT.search(lowered) else "assistant" if _OF_THE_USER.search(lowered) else None
    )
    return Query(
        text=text,
        terms=terms,
        specifics=terms.keys() & searched_terms(" ".join(_SPECIFIC.findall(text))).keys(),
        speakers=speakers,
        other_role=speaker_id(other_role),
        periods=periods,
        is_question=is_question,
        asks_when=bool(_WHEN.search(lowered)),
        wants_name=bool(_WANTS_NAME.search(lowered)),
        is_of_the_past=bool(_OF_THE_PAST.search(lowered)),
    )


def _speakers(text: str, catalog: Catalog) -> dict[int, str]:
    """A label may be lower-case, a full name or a handle, and a query may shorten it."""
    capitalised = {fold(word) for word in re.findall(r"[^\W\d_]+", text) if not word.islower()}
    has_capitals = text != text.lower()
    asked = [word for word in dict.fromkeys(words(text)) if word not in COMMON]
    named: list[tuple[int, int, str]] = []
    for id, label in catalog.name_words.items():
        if catalog.names[id].casefold() in (*USERS, *ASSISTANTS, "outcome", "system", "tool"):
            continue
        parts = [part for part in label if len(part) > 1]
        found = [
            (place, word if word.isascii() or word in parts else part)
            for place, word in enumerate(asked)
            for part in parts
            if _is_name(word, part, word in capitalised, has_capitals and not catalog.names[id].islower())
        ]
        if found:
            named.append((found[0][0], id, " ".join(dict.fromkeys(word for _, word in found))))
    return {id: name for _, id, name in sorted(named)}


def _is_name(word: str, label: str, is_capitalised: bool, needs_capital: bool) -> bool:
    if not label.isascii() and label == label.upper():  # a script without case, and perhaps without spaces
        return label in word
    if word == label:
        return is_capitalised or not needs_capital  # "the gas bill" is not about Bill
    short, long = sorted((word, label), key=len)
    return is_capitalised and len(short) >= 3 and len(long) - len(short) <= 5 and long.startswith(short)
