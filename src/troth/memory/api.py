"""The public Memory class."""

import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

from troth.base import limits
from troth.base.errors import StoreError, UsageError
from troth.base.events import Emit, Event, Notice, Progress
from troth.base.settings import load_settings
from troth.base.text import required_text, well_formed
from troth.memory import brief, prompt
from troth.memory.bank import Bank, Status
from troth.memory.checks import Folder, Names, checked_filter, choice, episode_row, memory_row, whole_number
from troth.memory.exporting import exported
from troth.memory.forgetting import Copy, Forgetting
from troth.memory.items import (
    AN_AGENTS_KEY,
    FORMATS,
    KINDS,
    NOT_ALL_EMBEDDED,
    STATUSES,
    Item,
    Link,
    Recalled,
    item_from,
)
from troth.memory.parts import Parts
from troth.memory.recall.traces import RecallTrace, every_trace
from troth.store.database import Database

if TYPE_CHECKING:
    from troth.memory.importing import ImportReport


class Memory:
    """One bank of episodes and memories. Safe to share between threads.

    With no `database`, this is the user's own memory, the one the agent uses. Other arguments
    that are left out come from the settings. Without `on_event`, notices go to the `troth` logger.
    """

    def __init__(
        self,
        database: str | os.PathLike[str] | None = None,
        bank: str = "default",
        *,
        embedder: str | None = None,
        embedder_url: str | None = None,
        reranker: str | None = None,
        on_event: Callable[[Notice | Progress], object] | None = None,
    ) -> None:
        bank = required_text(bank, "The bank's name", limits.NAME_CHARS)
        settings = load_settings(embedder=embedder, embedder_url=embedder_url, reranker=reranker)
        opened = Database(settings.database if database is None else os.fspath(database))
        self._attach(Bank(opened, bank, Parts(settings), cast(Emit, on_event or log_notice)))

    def _attach(self, bank: Bank) -> None:
        self._bank, self._database = bank, bank.tables.database
        self._closing = threading.Event()
        self._repairing = threading.Lock()

    def record(
        self,
        *,
        session: str,
        speaker: str,
        text: str,
        at: datetime | None = None,
        ref: str | None = None,
        outcome: str | None = None,
        tags: Names = None,
    ) -> Item:
        """Keep one turn of a conversation, verbatim. A naive `at` is local time."""
        turn = {"session": session, "speaker": speaker, "text": text, "at": at, "ref": ref}
        rows = self._bank.record([episode_row(turn | {"outcome": outcome, "tags": tags})])
        self._bank.follow_up(rows)
        return item_from(rows[0])

    def record_many(self, turns: Iterable[Mapping[str, Any]]) -> list[Item]:
        """Keep all of the turns or, if one is wrong, none."""
        return self._record(turns, source=None)

    def _record(self, turns: Iterable[Mapping[str, Any]], source: str | None) -> list[Item]:
        rows = []
        for number, turn in enumerate(turns, 1):
            try:
                rows.append(episode_row(turn)._replace(source=source))
            except UsageError as error:
                raise UsageError(f"Turn {number}: {error} Nothing was recorded.") from None
        rows = self._bank.record(rows)
        self._bank.follow_up(rows)
        return [item_from(row) for row in rows]

    def remember(
        self,
        text: str,
        *,
        kind: str = "fact",
        confirmed: bool = False,
        at: datetime | None = None,
        outcome: str | None = None,
        tags: Names = None,
        workspace: Folder = None,
        deny: Names = None,
        ask: Names = None,
    ) -> Item:
        """Keep a statement. Pass `confirmed` only for what a person has vouched for.

        `deny` and `ask` take EFFECT:GLOB, and make it a rule that binds the agent once confirmed.
        """
        scope = {"workspace": workspace, "deny": deny, "ask": ask}
        row = memory_row(text, kind, confirmed=confirmed, at=at, outcome=outcome, tags=tags, **scope)
        kept = self._bank.remember(row)
        self._bank.follow_up([kept] if kept.id == row.id else [])
        return item_from(kept)

    def recall(
        self,
        query: str,
        k: int = 5,
        *,
        kind: Names = None,
        status: Names = None,
        outcome: str | None = None,
        session: str | None = None,
        tags: Names = None,
        since: datetime | None = None,
        before: datetime | None = None,
        as_of: datetime | None = None,
        workspace: Folder = None,
        trace: bool = False,
    ) -> Recalled:
        """Up to `k` episodes and memories, best first. Filters apply before ranking."""
        times = {"since": since, "before": before, "as_of": as_of}
        wanted = checked_filter(
            kind=kind,
            status=status,
            outcome=outcome,
            session=session,
            tags=tags,
            workspace=workspace,
            **times,
        )
        hits = self._bank.recall(_query(query), whole_number(k, "k", 1, limits.RECALL_HITS), wanted, trace)
        if NOT_ALL_EMBEDDED in hits.notes and self._repairing.acquire(blocking=False):
            threading.Thread(target=self._repair, daemon=True).start()
        return hits

    def context(self, message: str, *, tokens: int = 1000, workspace: Folder = None) -> str:
        """A block for a prompt: confirmed rules and the core profile, then what this message needs."""
        whole_number(tokens, "tokens", 50, 10**6)
        wanted = checked_filter(workspace=workspace)._replace(unprompted_for="\0")
        standing, shown = prompt.standing_block(
            prompt.standing_items(self._bank.tables, wanted.workspace), tokens // 2
        )
        hits = self._bank.needed_for(_query(message), wanted, shown, is_traced=False)
        needed = prompt.needed_lines(hits, tokens - prompt.tokens_in(standing) - 12).values()
        lines = [*filter(None, [standing]), *(["For this message:", *needed] if needed else [])]
        return "\n".join(["<memory>", *lines, "</memory>"]) if lines else ""

    def brief(self, topic: str | None = None, *, workspace: Folder = None) -> str:
        """At most 1,500 characters from every layer."""
        wanted = checked_filter(workspace=workspace)._replace(unprompted_for="\0")
        hits = None if topic is None else self._bank.recall(_query(topic), 12, wanted)
        return self._bank.brief(hits, wanted, brief.CHARS, None).text

    def get(self, id: str) -> Item:
        return self._bank.get(id)

    def links(self, id: str) -> list[Link]:
        """Its source words, what it replaced or conflicts with, and what it is linked to."""
        return self._bank.review.links(id)

    def memories(
        self, *, status: Names = None, kind: Names = None, as_of: datetime | None = None
    ) -> list[Item]:
        """Oldest first. Episodes are left out unless `kind` names them."""
        wanted = checked_filter(
            status=status or (None if as_of else STATUSES), kind=kind or KINDS, as_of=as_of
        )
        return [item_from(row) for row in self._bank.tables.items.matching(wanted)]

    def review(self) -> list[Item]:
        """The memories that nobody has judged, those in a conflict first."""
        return self._bank.review.queue()

    def confirm(self, id: str) -> Item:
        """A person vouches for this: from now on it is an instruction, and replaces what it contradicts."""
        return self._bank.review.judge(id, is_right=True)

    def reject(self, id: str) -> Item:
        """Stop recalling this. `confirm` brings it back."""
        return self._bank.review.judge(id, is_right=False)

    def edit(self, id: str, text: str | None = None, *, kind: str | None = None) -> Item:
        if text is None and kind is None:
            raise UsageError("Give the new text, the new kind, or both.")
        text = None if text is None else required_text(text, "text", limits.MESSAGE_CHARS)
        row = self._bank.review.edit(id, text, None if kind is None else choice(kind, "kind", KINDS))
        self._bank.follow_up([row])
        return item_from(row)

    def vote(self, id: str, *, up: bool = True) -> Item:
        return self._bank.review.vote(id, up)

    def report_usage(
        self, used: Iterable[str] = (), ignored: Iterable[str] = (), *, trace: str | None = None
    ) -> None:
        """Say which hits helped. Use slows their fading."""
        self._bank.review.report_usage(_ids(used), _ids(ignored), trace)

    def trace(self, id: str | None = None) -> RecallTrace:
        """A recall that was traced; with no `id`, the newest."""
        return self._bank.trace(None if id is None else required_text(id, "The id", limits.NAME_CHARS))

    def forget(self, id: str, *more: str) -> None:
        """Erase these for good, with what was derived from them and the words that they came from."""
        Forgetting(self._bank.tables, self._bank.parts.settings).erase([id, *more])

    def forget_everywhere(self, text: str, *, dry_run: bool = False) -> list[Copy]:
        """Erase every copy of a text, and say where each was."""
        forgetting = Forgetting(self._bank.tables, self._bank.parts.settings)
        return forgetting.copies(text) if dry_run else forgetting.erase_everywhere(text)

    def import_from(
        self,
        path: str | os.PathLike[str],
        *,
        confirm: bool = False,
        extract: bool = False,
        dayfirst: bool | None = None,
    ) -> "ImportReport":
        from troth.memory.importing import Import

        return Import(self._bank, confirm, extract).run(Path(path).expanduser(), dayfirst)

    def export(self, format: str = "jsonl") -> Iterator[str]:
        """The pieces of a file: `file.writelines(memory.export())`."""
        return exported(self._bank.tables, choice(format, "format", FORMATS))

    def consolidate(self) -> Status:
        """Do all the idle work now, and try failed jobs again."""
        self._bank.tables.jobs.retry_all()
        self._bank.catch_up()
        return self.status()

    def reindex(self) -> Status:
        """Rebuild the search index from the rows, embed what has no vectors, and compact the file."""
        from troth.models.encoder import forget_download_failures

        forget_download_failures(self._bank.parts.settings.cache)
        self._bank.tables.rebuild_index()
        self._bank.embed_backlog(lambda: True)
        self._database.drop_old_pages()
        return self.status()

    def status(self) -> Status:
        return self._bank.status()

    def close(self) -> None:
        self._closing.set()
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _repair(self) -> None:
        try:
            with suppress(StoreError):  # closed or locked; the next recall starts again
                quiet = Bank(self._database, self._bank.tables.bank, self._bank.parts, log_notice)
                quiet.embed_backlog(lambda: not self._closing.is_set())
        finally:
            self._repairing.release()


class SharedMemory(Memory):
    """For a server, whose banks share one database and one embedder."""

    def __init__(self, database: Database, bank: str, parts: Parts) -> None:
        self.bank = Bank(database, bank, parts, log_notice)
        self._attach(self.bank)

    def page(
        self, status: Names, kind: Names, session: str | None, before: int, limit: int
    ) -> list[tuple[int, Item]]:
        """Newest first, each with the number to go on from."""
        wanted = checked_filter(status=status or STATUSES, kind=kind or KINDS, session=session)
        return [
            (row.number, item_from(row))
            for row in reversed(self._bank.tables.items.matching(wanted, limit, before))
        ]

    def traces(self) -> list[RecallTrace]:
        return every_trace(self._bank.tables)

    def record_relayed(self, turns: Iterable[Mapping[str, Any]]) -> list[Item]:
        return self._record(turns, AN_AGENTS_KEY)

    def suggest(self, text: str, kind: str, **fields: Any) -> Item:
        """A program's statement, which never outweighs a person's."""
        kept = self._bank.remember(memory_row(text, kind, origin="model", source=AN_AGENTS_KEY, **fields))
        self._bank.follow_up([kept])
        return item_from(kept)


def log_notice(event: Event) -> None:
    if isinstance(event, Notice):
        logging.getLogger("troth").log(
            logging.WARNING if event.level == "warning" else logging.INFO, event.text
        )


def _query(query: object) -> str:
    if not isinstance(query, str) or len(query) > limits.MESSAGE_CHARS:
        raise UsageError(f"The query must be a string of at most {limits.MESSAGE_CHARS:,} characters.")
    return well_formed(query)


def _ids(ids: Iterable[str]) -> list[str]:
    return [ids] if isinstance(ids, str) else list(ids)
