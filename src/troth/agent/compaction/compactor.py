"""When to compact, and the phases. Each compaction costs the server's cache, so they are rare and large."""

from contextlib import suppress
from typing import Literal

from troth.agent.asking import Asker
from troth.agent.compaction import cutting, summary
from troth.agent.compaction.sayings import fitted
from troth.agent.session import Gist, Saying, Session
from troth.agent.window import Window
from troth.base.errors import ModelError, StoreError
from troth.base.events import Compacted, Emit, Notice
from troth.base.text import one_line
from troth.base.threads import in_background
from troth.base.tokens import guess_tokens, within_tokens
from troth.memory.learn.findings import keep_findings
from troth.models.chat import Message, Summary, UserMessage
from troth.tools.tool import Context

# Shares of the room for history.
_DUE = 0.92
_POOR = 0.7  # still this full afterwards
_ENOUGH = 0.4  # for pruning alone
_TAIL = 0.12
_REQUEST = 0.62
_PROGRAM = 0.3
_SAYINGS = 0.4
_NOTES = 0.08
_LISTS = 0.03

_LEAST_SAVING = 50
_MOST_NOTES = 1500
_PAUSE_STEPS = 8


class Compactor:
    def __init__(self, session: Session, window: Window, asker: Asker, context: Context, emit: Emit) -> None:
        self._session, self._window, self._asker = session, window, asker
        self._context, self._pager, self._emit = context, context.pager, emit

    async def make_room(self) -> None:
        """Before each request. Raises ModelError if no history can fit."""
        window, gauge = self._window, self._session.setup.gauge
        gauge.pause = max(0, gauge.pause - 1)
        if window.used > window.room * (1 if gauge.pause else _DUE):
            await self.compact(window.room)
            gauge.pause = _PAUSE_STEPS if window.used > window.room * _POOR else 0
        # A local server counts for itself, and a guess must not refuse what would fit.
        if window.is_overrun and not (gauge.limit or self._asker.model.holds_one_prompt):
            raise ModelError(
                f"A window of {window.size:,} tokens is too small for troth's tools, your rules and this "
                "message. Raise the server's context, and with it "
                "TROTH_CONTEXT, or the context of that tier or fallback."
            )

    async def compact(self, room: int, was_refused: bool = False) -> bool:
        """False where that would save next to nothing."""
        session, before = self._session, self._session.tokens
        messages, problem = session.messages, ""
        is_abridged = False
        how: Literal["pruned", "summary", "digest"]
        start = cutting.tail_start(messages, int(room * _TAIL))
        if cutting.size_if_pruned(messages[:start]) + cutting.size_of(messages[start:]) <= min(
            room * _ENOUGH, before * 0.7
        ):
            how, gist = "pruned", session.gist
            shorter = [*(cutting.pruned(each, self._pager) for each in messages[:start]), *messages[start:]]
        else:
            cut, gist, program = self._cut(start, room)
            if cutting.size_of(self._joined(cut, gist, program, room)) > min(
                before * 0.95, before - _LEAST_SAVING
            ):
                return False
            is_abridged = bool(cut.request and cut.request.text != session.newest_request())
            is_abridged |= program != session.setup.instructions
            problem = await self._update_notes(gist, cut.dropped, room, was_refused)
            how, shorter = "digest" if problem else "summary", self._joined(cut, gist, program, room)
        await in_background(self._keep_findings)
        cut_more = gist.cut > session.gist.cut
        session.replace_history(shorter, gist)
        self._emit(Compacted(how, before, session.tokens))
        if problem:
            warning = f"The summary failed, so a list of the latest steps stands in. {one_line(problem, 200)}"
            self._emit(Notice(warning, "warning"))
        if cut_more or is_abridged:
            warning = (
                "Your messages no longer all fit word for word. Sentences that sound like rules are "
                "kept longest. `troth memory add --kind rule` makes one hold in every new session."
            )
            self._emit(Notice(warning, "warning"))
        return True

    def _cut(self, start: int, room: int) -> tuple[cutting.Cut, Gist, str]:
        """Room goes to the request, a program's instructions, the user's earlier words, the last step."""
        session, pager = self._session, self._pager
        cut = cutting.cut_at(start, session.messages, int(room * _REQUEST), pager)
        left = (
            int(room * (_DUE - _NOTES - _LISTS * 4)) - 120 - cutting.size_of([*filter(None, [cut.request])])
        )
        program = cutting.abridged(
            session.setup.instructions, int(max(min(room * _PROGRAM, left), room * _NOTES)), pager
        )
        left -= guess_tokens(program) + min(cutting.size_of(cut.tail), int(room * _TAIL))
        for_sayings = int(max(room * _NOTES, min(room * _SAYINGS, left)))
        gist = self._gist_after(cut, room, for_sayings)
        excess = (
            cutting.size_of(self._joined(cut, gist, program, room))
            + self._notes_size(room)
            - int(room * _DUE)
        )
        if excess > 0 and cutting.size_of(cut.tail) > room * _TAIL:
            cut = cutting.with_tail_within(cut, cutting.size_of(cut.tail) - excess, pager)
            gist = self._gist_after(cut, room, for_sayings)
        return cut, gist, program

    def _gist_after(self, cut: cutting.Cut, room: int, for_sayings: int) -> Gist:
        old = self._session.gist
        new = [Saying(each.text, each.is_owners) for each in cut.dropped if isinstance(each, UserMessage)]
        sayings, lost = fitted([*old.sayings, *new], for_sayings)
        return Gist(
            sayings=sayings,
            cut=old.cut + lost,
            notes=within_tokens(old.notes, self._notes_size(room)),
            steps=summary.newest_within([*old.steps, *summary.steps_in(cut.dropped)], int(room * _LISTS * 2)),
        )

    async def _update_notes(self, gist: Gist, dropped: list[Message], room: int, was_refused: bool) -> str:
        """Returns why it could not. The earlier notes stay then."""
        window, size = self._window, self._notes_size(room)
        has_room = window.used + size + 120 <= window.room + window.size // 10 and not was_refused
        cached = self._session.messages if has_room else ()
        try:
            if dropped:
                notes = await summary.notes_by_model(self._asker, gist, dropped, cached, size, room // 2)
                gist.notes = self._context.masker.mask(notes)
        except ModelError as error:
            return str(error)
        return ""

    def _joined(self, cut: cutting.Cut, gist: Gist, program: str, room: int) -> list[Message]:
        """The summary follows a request that it has worked on, or that request would look new."""
        text = Summary(summary.rendered(gist, self._session.setup, program, int(room * _LISTS)))
        is_new = isinstance(self._session.messages[-1], UserMessage)
        request = [cut.request] if cut.request else []
        return [text, *request] if is_new and request else [*request, text, *cut.tail]

    def _notes_size(self, room: int) -> int:
        return min(int(room * _NOTES), _MOST_NOTES)

    def _keep_findings(self) -> None:
        memory, session = self._context.memory, self._session
        if session.setup.level != "student" and not session.parent:
            with suppress(StoreError):  # the turns are stored, and their extraction stays queued
                memory.extract()
                memory.tables.write(lambda: keep_findings(memory.tables, session.name), durable=False)
