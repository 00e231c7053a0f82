"""How far a hit can be trusted to be what was asked for. The best of a bad lot gets no credit for that."""

from typing import NamedTuple

import numpy as np

from troth.memory.items import Confidence
from troth.memory.recall.catalog import Flags, Floats
from troth.memory.recall.entries import Trait
from troth.memory.recall.matching import STRONG, Matches
from troth.memory.recall.query import Query

_HIGH, _MEDIUM = 0.7, 0.35
_FAR_BEHIND = 3  # in score, from the best hit


class Evidence(NamedTuple):
    """Candidates with their context. `exact` and `nearby` have a row for each term."""

    shares: Floats  # of each term, in the query's weight
    exact: Floats
    nearby: Floats
    meaning: Floats
    speaker: Floats
    traits: dict[Trait, Flags]
    words: Floats


def support(evidence: Evidence, matches: Matches) -> Floats:
    """From 0 to 1: how much of the query a candidate accounts for."""
    shares, meaning = evidence.shares, matches.meaning
    by_words = shares @ np.maximum(evidence.exact * 0.9, ((evidence.nearby - 0.1) / 0.45).clip(0, 1))
    by_meaning = ((meaning - 0.1) / 0.55).clip(0, 1)
    # A served model's cosines have no known scale, so only standing out from the rest counts.
    usual = np.sort(meaning)[(len(meaning) - 1) // 2]
    without_words = np.maximum(shares @ evidence.exact * 0.85, ((meaning - usual) / 0.4).clip(0, 0.6))
    found = np.where(matches.has_word_vectors, (by_words + by_meaning) / 2, without_words)

    has_every_term = shares @ matches.exact > 0.99
    # A short statement that the query touches may matter, however much else the query says.
    is_touched = (matches.exact.sum(0) * 6 >= evidence.words) & (~matches.has_word_vectors | (meaning > 0.25))
    floored: Floats = np.maximum(found, np.maximum(0.75 * has_every_term, 0.4 * is_touched))
    return floored


def is_sure(evidence: Evidence, matches: Matches, query: Query) -> Flags:
    """It has every name and number asked for, and the right speaker. To a question, it is an answer."""
    specific = np.array([term in query.specifics for term in query.terms])
    sure: Flags = evidence.exact[specific].all(0) & ((evidence.speaker > 0) | (not query.speakers))
    if query.is_question:
        is_turn = evidence.traits[Trait.TURN]
        close_enough = 0.5 - 0.1 * matches.exact.all(0) * ~is_turn
        sure &= (np.maximum(evidence.nearby, evidence.exact)[evidence.shares >= 0.25] >= STRONG).all(0)
        sure &= ~matches.has_word_vectors | (evidence.meaning >= close_enough)
        sure &= ~evidence.traits[Trait.ENDS_ASKING]
        sure &= evidence.traits[Trait.TELLS_TIME] | ~is_turn | (not query.asks_when)
    return sure


def confidence(support: float, is_sure: bool, score_behind_best: float) -> Confidence:
    is_behind = score_behind_best > _FAR_BEHIND
    if support >= _HIGH and is_sure and not is_behind:
        return "high"
    return "medium" if support >= _MEDIUM + 0.15 * is_behind else "low"
