"""What may have changed in the store, by this process's doing or another's."""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

from textual.content import Content

from troth.base.errors import UsageError
from troth.base.events import MemoryRecalled
from troth.base.text import one_line
from troth.frontends.cli.memory.shared import binds_shown, said, signals_shown
from troth.frontends.tui.backend import Backend
from troth.frontends.tui.look import MUTED, lines, plain
from troth.frontends.tui.questions import Proposal
from troth.memory.api import Memory
from troth.memory.items import Item
from troth.store.approvals import Approval, ApprovalStore
from troth.store.inbox import Inbox, Message
from troth.trust.first_offer import OFFER, is_offer_due, settle_offer

_PROPOSED_CHARS = 300  # a longer one is judged in the panel, where all of it shows
_PROPOSALS = 20
_MESSAGES_AT_ONCE = 5


class News(NamedTuple):
    level: str
    approvals: list[Approval]
    proposals: list[Proposal]
    messages: list[Message]  # each comes once
    unread: int
    took_on_tasks: bool


class Watch:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._inbox = backend, Inbox(backend.database)
        self._newest: int | None = None
        self._offers_level, self._is_offer_known = True, False

    def look(self) -> News:
        backend = self._backend
        unread = self._inbox.newest(100, only_unseen=True)
        messages = unread[::-1] if len(unread) <= _MESSAGES_AT_ONCE else self._newer(unread)
        self._newest = max((each.number for each in unread), default=0)
        if messages:
            self._inbox.mark_seen([each.number for each in messages])
        return News(
            backend.level,
            ApprovalStore(backend.database).pending(),
            self._memories() or self._level_offer(),
            messages,
            len(unread) - len(messages),
            backend.take_on_tasks(),
        )

    def _newer(self, unread: list[Message]) -> list[Message]:
        """A backlog stays in the panel."""
        if self._newest is None:
            return []
        return [each for each in unread[:_MESSAGES_AT_ONCE] if each.number > self._newest][::-1]

    def _memories(self) -> list[Proposal]:
        memory = self._backend.memory
        page = memory.page("pending", None, self._backend.session, 2**62, _PROPOSALS)
        items = (item for _, item in reversed(page))
        return [
            Proposal(item.id, _question(item), said(item, _PROPOSED_CHARS), partial(judge, memory, item))
            for item in sorted(items, key=lambda item: item.kind != "rule")
            if len(item.text) <= _PROPOSED_CHARS
        ]

    def _level_offer(self) -> list[Proposal]:
        backend = self._backend
        if not (backend.has_model and self._offers_level) or backend.request.level:
            return []
        if not self._is_offer_known:
            self._offers_level, self._is_offer_known = is_offer_due(backend.settings), True
        return [Proposal("level", "Use level supervised?", OFFER, self._settle_level)] * self._offers_level

    def _settle_level(self, is_taken: bool) -> str:
        settle_offer(self._backend.settings, is_taken)
        self._offers_level = False
        return f"The level is {self._backend.level}. /level changes it."


def _question(item: Item) -> str:
    source = f" (from {one_line(item.source, 60)})" if item.source else ""
    return f"{'Make this a rule' if item.kind == 'rule' else 'Confirm this memory'}{source}?"


def judge(memory: Memory, shown: Item, is_right: bool) -> str:
    """Only while it still reads as it was shown."""
    now = memory.get(shown.id)
    if (now.text, now.deny, now.ask) != (shown.text, shown.deny, shown.ask):
        raise UsageError("That memory has just been changed. Read it again.")
    (memory.confirm if is_right else memory.reject)(shown.id)
    text = one_line(shown.text, 120) + binds_shown(shown.deny, shown.ask)
    return f"{'Confirmed' if is_right else 'Rejected'}: {text}"


def reasons_for(event: MemoryRecalled, memory: Memory) -> tuple[str, Content]:
    """The first item's text, and all of them with what ranked them."""
    parts, texts, ranks = [], [], {}
    with suppress(UsageError):  # old traces are dropped
        if event.recall:
            trace = memory.trace(event.recall)
            ranks = {rank.id: rank for rank in trace.ranks}
            parts.append(plain(f"Searched for: {', '.join(trace.understood.terms)}", MUTED))
    for id in event.ids:
        with suppress(UsageError):  # forgotten since
            item, rank = memory.get(id), ranks.get(id)
            texts.append(said(item, 300))
            why = f"; {rank.confidence} match: {signals_shown(rank.signals)}" if rank else ""
            about = f"  {item.kind} of {item.at.astimezone():%Y-%m-%d}, as {item.use}{why}"
            parts += [plain(texts[-1]), plain(about, MUTED)]
    return next(iter(texts), "since forgotten"), lines(parts)
