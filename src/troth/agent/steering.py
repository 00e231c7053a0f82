"""What can hold a turn back from outside the loop: its budget, and the user at another terminal."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext, suppress

from troth.agent.session import Session
from troth.base import limits
from troth.base.errors import StoreError
from troth.base.events import Emit, Notice, TurnFailed
from troth.base.masking import Masker
from troth.base.settings import Settings
from troth.base.text import plural, required_text
from troth.store.database import Database
from troth.store.runs import RunRow, RunStore
from troth.store.sessions import SessionStore
from troth.trust.supervision import Supervisor, enrolled_turn

_POLL_SECONDS = 0.1


class Steering:
    def __init__(self, session: Session, runs: RunStore, emit: Emit, parent: "Steering | None") -> None:
        """A specialist is paused and stopped with its `parent`, and spends from that budget too."""
        self._session, self._runs, self._emit, self._parent = session, runs, emit, parent
        self._run: str = parent._run if parent else ""
        self.ending: TurnFailed | None = None  # set when this is what cancelled the turn
        self._out_of_money: TurnFailed | None = None

    @asynccontextmanager
    async def supervised(self) -> AsyncIterator[None]:
        turn = asyncio.current_task()
        assert turn is not None
        name, trace = self._session.name, self._session.setup.turn
        with nullcontext(self._run) if self._parent else enrolled_turn(self._runs, name, trace) as self._run:
            watching = asyncio.create_task(self._watch(turn))
            try:
                yield
            finally:
                watching.cancel()

    async def lets_call_begin(self, waiting: int) -> bool:
        """`waiting` calls are cleared and have not run yet."""
        await self.wait_while_paused()
        return not (self.has_correction() or self.over_budget(more_calls=waiting + 1))

    async def wait_while_paused(self) -> None:
        if (state := self._runs.state(self._run)) == "paused" and not self._parent:
            text = f"Paused from another terminal. `troth trust resume {self._session.name}` goes on."
            self._emit(Notice(text, waits_for="user"))
        while state in ("paused", "stopping"):
            await asyncio.sleep(_POLL_SECONDS)
            state = self._runs.state(self._run)

    def has_correction(self) -> bool:
        return self._runs.has_correction(self._session.name)

    @property
    def dollars_left(self) -> float:
        setup = self._session.setup
        own = setup.budget.dollars - setup.spent.dollars if setup.budget.dollars else math.inf
        return min(own, self._parent.dollars_left) if self._parent else own

    def spend(self, calls: int = 0, tokens: int = 0, dollars: float = 0) -> None:
        self._session.setup.spent.dollars += dollars
        self._session.setup.spent.calls += calls
        self._session.setup.spent.tokens += tokens
        if self._parent:
            self._parent.spend(calls, tokens, dollars)

    def run_out(self, ending: TurnFailed) -> None:
        """Of money. That is the whole turn's, so a specialist's step stays open for a new budget."""
        self._out_of_money = ending
        if self._parent:
            self._parent.run_out(ending)

    def over_budget(self, more_calls: int = 0) -> TurnFailed | None:
        if self._out_of_money:
            return self._out_of_money
        if self._parent and (above := self._parent.over_budget(more_calls)):
            return above
        budget, spent = self._session.setup.budget, self._session.setup.spent
        if budget.calls and spent.calls + more_calls > budget.calls:
            return _spent(plural(budget.calls, "tool call"))
        return (
            _spent(plural(budget.tokens, "token"))
            if budget.tokens and spent.tokens >= budget.tokens
            else None
        )

    async def _watch(self, turn: "asyncio.Task[object]") -> None:
        setup, last = self._session.setup, time.monotonic()
        while self.ending is None:
            await asyncio.sleep(_POLL_SECONDS)
            with suppress(StoreError):
                state, now = self._runs.state(self._run), time.monotonic()
                setup.spent.seconds += (now - last) * (state != "paused")
                last = now
                if state == "stopping" and not self._parent:
                    self.ending = TurnFailed(
                        f"Stopped from another terminal. Session {self._session.name} is kept.", "cancelled"
                    )
                elif setup.budget.seconds and setup.spent.seconds >= setup.budget.seconds:
                    self.ending = _spent(f"{setup.budget.seconds:g} seconds")
        turn.cancel()


def send_correction(run: str | None, text: str, database: Database, settings: Settings) -> RunRow:
    """Its secrets get the session's own masks, before it reaches the database. A paused turn goes on."""
    text, supervisor = required_text(text, "The correction", limits.MESSAGE_CHARS), Supervisor(database)
    turn = supervisor.find(run)[0]
    session = Session.load(SessionStore(database), turn.session)
    supervisor.runs.add_correction(
        turn.session, Masker(session.setup.salt if session else "", settings.keys).mask(text)
    )
    supervisor.runs.set_state(turn.id, "running")
    return turn


def _spent(budget: str) -> TurnFailed:
    return TurnFailed(f"Stopped at the budget of {budget}.", "budget")
