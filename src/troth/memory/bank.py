"""One bank's operations, for the public Memory class and for the agent."""

import time
from collections.abc import Sequence

from troth.base import limits
from troth.base.errors import UsageError
from troth.base.text import new_id, required_text
from troth.memory.items import KINDS, Hit, Item, Origin, hit_from, item_from
from troth.memory.terms import index_terms, query_terms
from troth.store.database import Database
from troth.store.items import ItemRow, ItemStore


class Bank:
    def __init__(self, database: Database, name: str = "default") -> None:
        self._database = database
        self._items = ItemStore(database, name)

    def add_episodes(self, rows: Sequence[ItemRow]) -> list[Item]:
        with self._database.transaction(durable=True):
            for row in rows:
                self._items.add(row, index_terms(f"{row.speaker or ''} {row.text}"))
        return [item_from(row) for row in rows]

    def record(self, session: str, speaker: str, text: str, origin: Origin) -> Item:
        """A turn of the agent's own conversation. The speaker is a role, so is not searched."""
        row = ItemRow(new_id("e"), "episode", text, "pending", origin, time.time(), session, speaker)
        with self._database.transaction():
            self._items.add(row, index_terms(text))
        return item_from(row)

    def remember(
        self,
        text: str,
        *,
        kind: str = "fact",
        confirmed: bool = False,
        origin: Origin = "user",
        session: str | None = None,
        source: str | None = None,
    ) -> Item:
        """Saying the same words twice keeps one memory."""
        text = required_text(text, "The memory's text", limits.MESSAGE_CHARS)
        if kind not in KINDS:
            raise UsageError(f"{kind!r} is not a kind of memory. The kinds are: {', '.join(KINDS)}.")
        status = "confirmed" if confirmed else "pending"
        with self._database.transaction(durable=True):
            if same := self._items.memory_with_text(text):
                if not confirmed:
                    return item_from(same)
                self._items.set_kind(same.id, kind)
                return self.set_status(same.id, status)
            row = ItemRow(new_id("m"), kind, text, status, origin, time.time(), session, source=source)
            self._items.add(row, index_terms(text))
        return item_from(row)

    def recall(self, query: str, k: int, unprompted_for: str | None = None) -> list[Hit]:
        terms = query_terms(query)
        matches = self._items.search(terms, k, unprompted_for) if terms else []
        return [hit_from(match, len(terms)) for match in matches]

    def get(self, id: str) -> Item:
        row = self._items.get(required_text(id, "The id", limits.NAME_CHARS))
        if row is None:
            raise UsageError(f"This bank has no memory {id!r}. A search or listing shows the ids.")
        return item_from(row)

    def memories(self, status: str | None = None) -> list[Item]:
        return [item_from(row) for row in self._items.memories(status)]

    def instructions(self) -> list[Item]:
        return [item_from(row) for row in self._items.instructions()]

    def set_status(self, id: str, status: str) -> Item:
        with self._database.transaction(durable=True):
            item = self.get(id)
            self._items.set_status(id, status)
            if status == "rejected":
                self._silence_source(item)
            return self.get(id)

    def erase(self, id: str) -> None:
        with self._database.transaction(durable=True):
            self._silence_source(self.get(id))
            self._items.erase(id)
        self._database.drop_old_pages()

    def _silence_source(self, item: Item) -> None:
        # Otherwise the words that a memory came from would be recalled in its place.
        source = self._items.get(item.source) if item.source else None
        if source and source.status == "pending":
            self._items.set_status(source.id, "rejected")
