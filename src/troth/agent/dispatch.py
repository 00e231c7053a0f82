"""Which model has the turn: the router's choice, a higher tier after a failure, a fallback in an outage."""

import asyncio
import time
from contextlib import suppress
from typing import NamedTuple

from troth.agent.routing import Router
from troth.agent.session import Session
from troth.agent.setup import Gauge
from troth.base.errors import ModelError, Outage, TrothError
from troth.base.events import Emit, Notice
from troth.base.privacy import is_private_bank
from troth.base.settings import Settings
from troth.base.text import one_line
from troth.base.threads import in_background
from troth.models.chat import ChatModel
from troth.models.connect import connect
from troth.models.lineup import Candidate, fallbacks_of, tiers_of
from troth.models.meter import Meter, Payer
from troth.models.outages import Outages
from troth.models.prices import Listing, listing_for
from troth.store.database import Database


class Engaged(NamedTuple):
    candidate: Candidate
    model: ChatModel
    meter: Meter


class Dispatch:
    """One for a turn and its specialists."""

    def __init__(self, settings: Settings, session: Session, database: Database, emit: Emit) -> None:
        self._session, self._database, self._emit = session, database, emit
        self._is_private = is_private_bank(session.bank, settings)
        self._tiers = list(filter(self.may_use, tiers_of(settings)))
        self._fallbacks = list(filter(self.may_use, fallbacks_of(settings)))
        if not self._tiers:
            self._tiers, self._fallbacks = self._fallbacks[:1], self._fallbacks[1:]
        self.router = Router(self._tiers, session, database, settings, emit)
        self._outages = Outages(database)
        self._open: dict[str, ChatModel] = {}
        self._listings: dict[str, Listing] = {}
        self._down: set[str] = set()
        self._current: Engaged | None = None
        self._engaging = asyncio.Lock()  # specialists may meet one outage together
        self.bookings: list[asyncio.Event] = []  # of the calls under way, each set when it is settled

    @property
    def current(self) -> Engaged:
        assert self._current
        return self._current

    def may_use(self, candidate: Candidate) -> bool:
        return not self._is_private or candidate.is_local

    async def engage(self) -> Engaged:
        """The model that should have the turn now."""
        async with self._engaging:
            return await self._engage()

    async def _engage(self) -> Engaged:
        if not self._tiers:
            raise ModelError(
                "This bank or workspace is private, and every model in the settings is in the cloud. Add a "
                "local one as a tier or a fallback, or list your own server's host in own_hosts."
            )
        if self.router.must_choose:
            self.router.choose({each.name: await self._listing(each) for each in self._tiers})
        while True:
            candidate, *rest = self._chain()
            try:
                engaged = await self._engaged(candidate)
                break
            except TrothError as error:
                is_stand_in = candidate != self.router.candidate  # whose set-up may never have been tried
                if not (rest and (isinstance(error, Outage) or is_stand_in)):
                    raise
                self._note_down(candidate, error)
        engaged.model.has_fallback = bool(rest)
        if candidate != self.router.candidate:
            self.router.note_stand_in(candidate.name)
        route = self._session.setup.route
        if route.model not in ("", candidate.name):
            self._session.setup.gauge = Gauge()  # another tokenizer, and another window
        route.model, self._current = candidate.name, engaged
        return engaged

    def falls_back(self, error: Outage) -> bool:
        """False where no other model is left."""
        others = [each for each in self._everyone() if each.name != self.current.candidate.name]
        if others and self.current.candidate.name not in self._down:
            self._note_down(self.current.candidate, error)
        return bool(others)

    def note_answer(self, candidate: Candidate) -> None:
        self._session.setup.route.answered_at = time.time()
        self._outages.note_success(candidate.name)

    async def for_summaries(self) -> Engaged | None:
        """The fast tier, where that is another model and can be reached."""
        fast = self._tiers[0]
        if fast.tier == "fast" and fast.name not in (self.current.candidate.name, *self._down):
            with suppress(TrothError):
                return None if self._outages.is_down(fast.name) else await self._engaged(fast)
        return None

    async def meter_for(self, candidate: Candidate, name: str) -> Meter:
        payer = Payer(self._session.name, self._session.setup.turn, self._session.setup.task)
        return Meter(candidate, await self._listing(candidate), name, self._database, payer)

    async def close(self) -> None:
        with suppress(asyncio.CancelledError):
            for model in self._open.values():
                await model.close()

    def _everyone(self) -> list[Candidate]:
        own = self.router.candidate
        higher = [] if self._session.setup.route.pinned else self._tiers[self._tiers.index(own) + 1 :]
        ranked = (own, *self._fallbacks, *higher)
        once = {each.name: each for each in reversed(ranked)}
        return [each for each in ranked if once[each.name] is each and each.name not in self._down]

    def _chain(self) -> list[Candidate]:
        """Never empty. The last is tried even while its breaker is open."""
        chain = self._everyone() or [self.router.candidate]
        while (
            len(chain) > 1
            and chain[0].name not in self._open
            and not self._outages.lets_through(chain[0].name)
        ):
            self._down.add((passed := chain.pop(0)).name)
            self._emit(Notice(f"{passed.name} was down a moment ago, so {chain[0].name} stands in."))
        return chain

    def _note_down(self, candidate: Candidate, error: TrothError) -> None:
        self._down.add(candidate.name)
        if isinstance(error, Outage):  # a model whose set-up is mended should work at once
            self._outages.note_failure(candidate.name)
        next_one = self._everyone()[0].name
        self._emit(Notice(f"Falling back to {next_one}. {one_line(str(error), 300)}", "warning"))

    async def _engaged(self, candidate: Candidate) -> Engaged:
        if candidate.name not in self._open:
            self._open[candidate.name] = await connect(candidate.with_key(), self._emit)
        model = self._open[candidate.name]
        name = model.name if candidate.settings.model_url or not candidate.settings.model else candidate.name
        return Engaged(candidate, model, await self.meter_for(candidate, name))

    async def _listing(self, candidate: Candidate) -> Listing:
        if candidate.name not in self._listings:
            settings = candidate.settings
            self._listings[candidate.name] = (
                listing_for(settings)
                if candidate.is_local
                else await in_background(lambda: listing_for(settings))
            )
        return self._listings[candidate.name]
