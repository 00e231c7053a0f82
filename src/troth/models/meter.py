"""Counting what one model costs, and refusing a call that a budget might not cover."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from troth.base.errors import ModelError, OverBudget
from troth.base.text import dollars, new_id
from troth.models.chat import Completion
from troth.models.lineup import Candidate
from troth.models.prices import Listing, Rates
from troth.models.providers.calling import Declined
from troth.store.database import Database
from troth.store.spending import SpendingRow, SpendingStore

_LEAST_ANSWER = 256  # tokens; less would only buy a reply that is cut off
_MOST_HELD = 16_384


class Payer(NamedTuple):
    """A specialist's calls count as those of the turn that delegated."""

    session: str = ""
    turn: str = ""
    task: str = ""


@dataclass
class Tab:
    """One call. Whoever makes it keeps to `affordable_tokens`, and sets `completion`."""

    affordable_tokens: int | None = None
    held: float = 0
    streamed: int = 0  # characters of the answer so far
    completion: Completion | None = None
    cost: float | None = None


class Meter:
    def __init__(
        self, candidate: Candidate, listing: Listing, name: str, database: Database, payer: Payer
    ) -> None:
        self._candidate, self._listing, self._name, self._payer = candidate, listing, name, payer
        self._store = SpendingStore(database)

    @contextmanager
    def call(
        self, purpose: str, guess_prompt: Callable[[], int], turn_left: float = math.inf
    ) -> Iterator[Tab]:
        """Under a budget, the most that the call can cost is booked first, so that other processes see it."""
        row = SpendingRow(
            new_id("c"),
            time.time(),
            str(date.today()),
            self._name,
            self._candidate.tier or "",
            *self._payer,
            purpose,
        )
        tab, settings = Tab(), self._candidate.settings
        if settings.day_budget or settings.session_budget or turn_left < math.inf:
            self._hold(row, tab, guess_prompt(), turn_left)
        was_refused = False
        try:
            yield tab
        except Declined as error:
            tab.completion = error.spent
            raise
        except ModelError:
            was_refused = not tab.streamed
            raise
        finally:
            if tab.completion:
                self._settle(row, tab, tab.completion, guess_prompt)
            elif was_refused:
                self._store.remove(row.id)
            elif self._listing.rates:  # cut off, after the provider may have read the prompt
                prompt, output = guess_prompt(), tab.streamed // 3
                tab.cost = self._listing.cost(prompt, 0, 0, output)
                self._store.put(row._replace(prompt_tokens=prompt, completion_tokens=output, cost=tab.cost))

    def _hold(self, row: SpendingRow, tab: Tab, prompt: int, turn_left: float) -> None:
        rates = self._listing.at(prompt)
        if rates is None and not self._candidate.is_local:
            raise OverBudget(
                f"A budget cannot be kept: the price of {self._name} is not known. "
                "Set its input_price and output_price, in dollars for a million tokens."
            )
        if rates is None or not (rates.fresh or rates.output):
            return
        reading = prompt * max(rates.fresh, rates.written) / 10**6  # the cache may have expired
        with self._store.database.transaction():
            left, stop = min(self._budgets(row, turn_left))
            if (least := reading + _writing(_LEAST_ANSWER, rates)) > left:
                raise OverBudget(
                    f"Stopped at {stop}: {dollars(max(left, 0))} is left, and the next call could cost "
                    f"{dollars(least)}." + " Raise that budget first." * (left != turn_left)
                )
            most = (left - reading) / _writing(1, rates) if rates.output else math.inf
            tab.affordable_tokens = int(min(most, _MOST_HELD))
            tab.held = reading + _writing(tab.affordable_tokens, rates)
            self._store.put(row._replace(cost=tab.held))

    def _budgets(self, row: SpendingRow, turn_left: float) -> Iterator[tuple[float, str]]:
        settings = self._candidate.settings
        yield turn_left, "the turn's budget"
        if (budget := settings.session_budget) and row.session:
            yield (
                budget - self._store.spent("session", row.session),
                f"the session_budget of {dollars(budget)}",
            )
        if budget := settings.day_budget:
            yield budget - self._store.spent("day", row.day), f"the day_budget of {dollars(budget)}"

    def _settle(self, row: SpendingRow, tab: Tab, done: Completion, guess_prompt: Callable[[], int]) -> None:
        listing, prompt, output = self._listing, done.prompt_tokens, done.completion_tokens
        if not prompt and listing.rates:  # a server that does not count is not free
            prompt, output = guess_prompt(), output or len(repr(done.message)) // 3
        cached = min(done.cached_tokens, prompt)
        listed = listing.cost(prompt, cached, done.written_tokens, output)
        tab.cost = listed if done.cost is None else done.cost
        saved = (listing.cost(prompt, 0, 0, output) or 0) - (listed or 0)
        counts = {"prompt_tokens": prompt, "cached_tokens": cached, "completion_tokens": output}
        self._store.put(row._replace(cost=tab.cost, saved=saved, **counts))  # type: ignore[arg-type]


def _writing(tokens: int, rates: Rates) -> float:
    return tokens * rates.output / 10**6
