"""The cheapest tier that is likely to succeed, counting the prompt cache that a switch would lose."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from troth.base.targets import TIERS, Tier
from troth.models.prices import Rates
from troth.models.routing.demand import Demand
from troth.store.routes import Tally

# In outcomes. A kind's own record is short, and so mostly chance.
_WEIGHT_OF_FIRST_GUESS, _WEIGHT_OF_OTHER_KINDS = 3, 8
_NEARLY = 0.95
_TOKENS_A_STEP = 150


class Option(NamedTuple):
    tier: Tier
    model: str
    rates: Rates | None
    context: int | None = None
    is_warm: bool = False  # it has this session's history in its cache


class Choice(NamedTuple):
    option: Option
    chance: float
    reason: str


def choose(
    options: Sequence[Option], demand: Demand, tallies: Sequence[Tally], history: int, confidence: float
) -> Choice:
    """`options` go from the lowest tier up, and `history` is in tokens."""
    roomy = [each for each in options if history < 0.8 * (each.context or math.inf)] or options[-1:]
    chances = {each: chance_of(each.tier, each.model, demand, tallies) for each in roomy}
    # A higher price must buy a better chance.
    likely = [each for each in roomy if chances[each] >= min(confidence, _NEARLY * chances[roomy[-1]])]
    rates = _comparable(likely)
    best = min(likely, key=lambda each: _cost(rates[each], demand, history, each.is_warm))
    if best != min(likely, key=lambda each: _cost(rates[each], demand, history, is_warm=False)):
        return Choice(best, chances[best], "a switch would cost more in lost cache than it saves")
    if chances[best] >= confidence:
        return Choice(best, chances[best], "the cheapest that is likely to succeed")
    if best == roomy[-1]:
        return Choice(best, chances[best], "no tier is likely to succeed, and this is the highest")
    return Choice(best, chances[best], "the highest tier would do hardly better")


def first_guess(tier: Tier, demand: Demand) -> float:
    """Before any outcome: four in five, for a request at the tier's own place."""
    return _squashed(1.4 + 1.1 * (TIERS.index(tier) - demand.difficulty))


def chance_of(tier: Tier, model: str, demand: Demand, tallies: Sequence[Tally]) -> float:
    """The model's record on other kinds moves the first guess. Its record on this kind then outweighs it."""
    own = [each for each in tallies if each.model == model]
    others = [each for each in own if each.kind != demand.kind]
    guess = first_guess(tier, demand)
    if tries := sum(each.tries for each in others):
        expected = sum(each.expected for each in others) / tries
        found = _rate(others, expected, _WEIGHT_OF_FIRST_GUESS)
        guess = _squashed(_log_odds(guess) + _log_odds(found) - _log_odds(expected))
    return _rate([each for each in own if each.kind == demand.kind], guess, _WEIGHT_OF_OTHER_KINDS)


def _rate(tallies: Sequence[Tally], guess: float, weight: float) -> float:
    wins, tries = sum(each.wins for each in tallies), sum(each.tries for each in tallies)
    return (guess * weight + wins) / (weight + tries)


def _comparable(options: Sequence[Option]) -> dict[Option, Rates]:
    """Where a price is unknown, or all are free, each tier counts as twice the one below."""
    known = {each: each.rates for each in options if each.rates}
    if len(known) == len(options) and any(rates.fresh or rates.output for rates in known.values()):
        return known
    weights = {each: 2.0 ** TIERS.index(each.tier) for each in options}
    return {each: Rates(weight, weight / 10, weight, weight * 4) for each, weight in weights.items()}


def _cost(rates: Rates, demand: Demand, history: int, is_warm: bool) -> float:
    steps = 1 + 2 * demand.difficulty
    first = history * (rates.cached if is_warm else rates.written)
    return (
        first + (steps - 1) * history * rates.cached + steps * _TOKENS_A_STEP * (rates.written + rates.output)
    )


def _log_odds(chance: float) -> float:
    chance = min(max(chance, 0.001), 0.999)
    return math.log(chance / (1 - chance))


def _squashed(log_odds: float) -> float:
    return 1 / (1 + math.exp(-max(min(log_odds, 30), -30)))
