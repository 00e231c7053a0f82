"""Each reason to rank a candidate higher or lower, and its weight. docs/memory.md explains them."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from troth.memory.recall.candidates import Candidates, nearness_to_periods
from troth.memory.recall.catalog import Catalog, Floats
from troth.memory.recall.entries import Trait
from troth.memory.recall.matching import UNRELATED, Matches
from troth.memory.recall.query import Query

# Rounded from `benchmarks/fit_ranking.py`.
FITTED = {
    "keywords": 1.0,
    "words": 1.0,
    "meaning": 1.5,
    "nearby": 3.0,
    "borrowed": 3.0,
    "answers": 1.5,
    "topic": 2.0,
    "speaker": 2.3,
    "date": 1.9,
    "near_date": 2.7,
    "tells_time": 2.0,
    "names": 1.5,
    "recounts": 0.3,
    "only_asks": -0.5,
    "opens": 0.5,
}
# For cases that dialogue between two people does not have.
CHOSEN = {
    "as_typed": 4.0,
    "meaning_alone": 9.0,
    "other_role": -1.2,
    "stands_alone": 1.0,
    "length": -0.7,
    "recent": 0.05,
}
WEIGHTS = FITTED | CHOSEN

_OFFSETS = [offset for offset in range(-6, 7) if offset]
# A turn is understood from those before it, and confirmed by those after.
_CARRY = {-1: 0.85, -2: 0.75, -3: 0.6, -4: 0.5, 1: 0.7, 2: 0.6, 3: 0.4}
_STRONG = 0.55
_DAY = 86_400


class Signals(NamedTuple):
    values: Mapping[str, Floats]
    support: Floats  # from 0 to 1: how much of the query a candidate and its context account for
    is_sure: Floats  # 1 when it has every name and number asked for, and the right speaker


def signals_of(catalog: Catalog, found: Candidates, query: Query, matches: Matches) -> Signals:
    entries, count = catalog.entries[found.positions], len(found.positions)
    around = _columns_around(catalog, found)
    traits = {trait: (entries["traits"] & trait.value > 0) for trait in Trait}
    is_turn = traits[Trait.TURN]

    rarity = np.minimum(
        found.rarity, 0.8 * math.log(2 * catalog.size + 2)
    )  # an absent word is not all-important
    shares = rarity / rarity.sum()
    weights = shares * math.sqrt(min(len(shares), 9))  # more terms make a match surer
    present = found.rarity * matches.exact.any(1)
    keywords = present @ matches.exact / (present.sum() or 1)

    own = matches.alike
    context = np.pad(own, ((0, 0), (0, 1)))[:, around]  # by term, candidate and offset
    carry = np.array([_CARRY.get(offset, 0) for offset in _OFFSETS])
    nearby = np.maximum(own - UNRELATED, ((context - UNRELATED) * carry).max(2)).clip(0)
    close = np.maximum(own, context[:, :, carry >= 0.6].max(2))
    asked = _question_answered(entries["speaker"], traits[Trait.ASKS], around)
    meaning = np.maximum(matches.meaning, np.append(matches.meaning, -1)[asked])

    speaker = _speaker(query, entries["speaker"], is_turn, matches)
    nearness = nearness_to_periods(query, entries["at"])
    values = {
        "keywords": keywords,
        "words": weights @ (own - UNRELATED),
        "meaning": meaning,
        "nearby": weights @ nearby,
        "borrowed": weights @ ((close - _STRONG).clip(0) - (own - _STRONG).clip(0)) * query.is_question,
        "answers": weights @ (np.maximum(own, np.pad(own, ((0, 0), (0, 1)))[:, asked]) - UNRELATED),
        "topic": weights @ (np.maximum(own, context.max(2)) - UNRELATED),
        "speaker": speaker,
        "date": nearness == 1,
        "near_date": nearness,
        "tells_time": traits[Trait.TELLS_TIME] * (1 if query.asks_when else 0.4 if query.periods else 0),
        "names": traits[Trait.HAS_NAME] * (1 if query.wants_name else 0.2 * query.is_question),
        "recounts": traits[Trait.RECOUNTS] & query.is_question,
        "only_asks": traits[Trait.ENDS_ASKING] & query.is_question,
        "opens": is_turn & (catalog.neighbours(found.positions, [-1])[:, 0] < 0) & query.is_question,
        "as_typed": keywords**2 * (not query.is_question) + _specifics(query, matches.exact, shares),
        "meaning_alone": matches.meaning * ~matches.has_word_vectors,
        "other_role": (entries["speaker"] == query.other_role) & is_turn & bool(query.other_role),
        "stands_alone": (around == count).all(1) & ~is_turn,
        "length": np.log1p(entries["words"] / 80),
        "recent": 1 / (1 + np.log1p((catalog.span[1] - entries["at"]) / _DAY)),
    }
    exact_nearby = np.maximum(
        matches.exact, np.pad(matches.exact, ((0, 0), (0, 1)))[:, around][:, :, carry >= 0.7].max(2) * 0.6
    )
    specific = np.array([term in query.specifics for term in query.terms])
    is_sure = exact_nearby[specific].all(0) & ((speaker > 0) | (not query.speakers))
    support = _support(shares, exact_nearby, nearby, matches)
    return Signals({name: np.asarray(value, float) for name, value in values.items()}, support, is_sure)


def _columns_around(catalog: Catalog, found: Candidates) -> np.ndarray:
    """For each candidate and offset, the neighbour's column; one past the last where there is none."""
    positions = found.positions
    neighbours = catalog.neighbours(positions, _OFFSETS)
    for column, position in enumerate(positions.tolist()) if found.linked_from else ():
        if position in found.linked_from:  # a link lends context as a turn three back does
            neighbours[column, _OFFSETS.index(-3)] = found.linked_from[position]
    columns = np.searchsorted(positions, neighbours)
    return np.where(np.append(positions, -2)[columns] == neighbours, columns, len(positions))


def _question_answered(speakers: np.ndarray, asks: np.ndarray, around: np.ndarray) -> np.ndarray:
    """The column of the other speaker's question, looking back through a burst of short messages."""
    none = len(speakers)
    asked = np.full(none, none)
    for offset in (-3, -2, -1):
        columns = around[:, _OFFSETS.index(offset)]
        is_others = (np.append(speakers, 0)[columns] != speakers) & (columns < none)
        is_question = is_others & np.append(asks, False)[columns]
        is_in_burst = (
            np.append(speakers, 0)[around[:, _OFFSETS.index(-2)]]
            == np.append(speakers, 0)[around[:, _OFFSETS.index(-1)]]
        )
        asked = np.where(is_question & (is_in_burst | (offset == -1)), columns, asked)
    return asked


def _speaker(query: Query, speakers: np.ndarray, is_turn: np.ndarray, matches: Matches) -> Floats:
    if not query.speakers:
        return np.zeros(len(speakers))
    is_first_named = speakers == next(iter(query.speakers))
    speaks = 0.5 * np.isin(speakers, list(query.speakers)) + 0.5 * is_first_named
    signal: Floats = np.maximum(speaks, np.where(is_turn, matches.speaks_of * 0.8, matches.mentions))
    return signal


def _specifics(query: Query, exact: Floats, shares: Floats) -> Floats:
    """Identifiers and numbers count only as typed: db-02 is not db-03."""
    has_digit = np.array([any(map(str.isdigit, term)) or "_" in term for term in query.terms])
    weighted: Floats = (shares * has_digit) @ exact
    return weighted


def _support(shares: Floats, exact: Floats, nearby: Floats, matches: Matches) -> Floats:
    by_keywords = shares @ exact
    by_words = shares @ np.maximum(exact * 0.9, ((nearby - 0.1) / 0.45).clip(0, 1))
    by_meaning = ((matches.meaning - 0.1) / 0.55).clip(0, 1)
    # A served model's cosines have no known scale, so only standing out from the rest counts.
    stands_out = ((matches.meaning - np.median(matches.meaning)) / 0.4).clip(0, 0.6)
    support = np.where(
        matches.has_word_vectors, (by_words + by_meaning) / 2, np.maximum(by_keywords * 0.85, stands_out)
    )
    with_every_term: Floats = np.maximum(support, 0.75 * (shares @ matches.exact > 0.99))
    return with_every_term
