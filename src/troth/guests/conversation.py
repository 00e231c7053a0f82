"""Keeping another agent's conversation: its turns, what they found, and what it noted for itself."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from troth.base import limits
from troth.base.errors import ToolError
from troth.guests.memory import GuestMemory
from troth.memory import prompt
from troth.memory.checks import episode_row
from troth.memory.formats.records import digest
from troth.memory.items import CURRENT, KINDS, item_from
from troth.memory.learn.findings import keep_findings
from troth.memory.learn.statements import Statements
from troth.memory.suggesting import suggest
from troth.store.items import Filter, ItemRow
from troth.store.taken_in import is_first_time

_FINDINGS_TOKENS = 1_400


class Turn(NamedTuple):
    role: Literal["user", "assistant", "tool"]
    text: str
    at: float
    key: str  # as the importer of that agent's files names it, so that an import repeats nothing


class Conversation:
    """Its changes run inside the caller's transaction."""

    def __init__(self, memory: GuestMemory, document: str) -> None:
        self._memory, self._document = memory, document
        self._bank, self._tables, self._visit = memory.bank, memory.bank.tables, memory.visit

    def hear(self, turn: Turn) -> ItemRow:
        """A turn as it happens. It may have come just before by another way."""
        self._is_unheard(turn)
        latest = self._tables.items.matching(Filter(["episode"], CURRENT, session=self._visit.session), 2)
        earlier = self._tables.items.of_document(self._document, turn.key)
        if earlier and (earlier[-1] in latest or earlier[-1].status == "rejected"):
            return earlier[-1]
        return self._record(turn)

    def catch_up(self, transcript: Sequence[Turn]) -> list[ItemRow]:
        """Only words that this bank has never had: the others are kept already, or were erased."""
        unheard = [turn for turn in transcript if self._is_unheard(turn)]
        return [
            self._record(turn)
            for turn in unheard
            if not self._tables.items.of_document(self._document, turn.key)
        ]

    def take_back(self, turns: Sequence[Turn]) -> None:
        """Turns that the user undid, with the memories that rest on nothing else."""
        tables, statements = self._tables, Statements(self._tables)
        for turn in turns:
            for row in tables.items.of_document(self._document, turn.key)[-1:]:
                derived = [link.item for link in tables.links.reaching([row.number], "source")]
                for memory in tables.items.numbered(derived).values():
                    if (
                        memory.status == "pending"
                        and len(tables.links.leaving([memory.number], "source")) == 1
                    ):
                        statements.reject(memory)
                if row.status == "pending":
                    tables.items.change(row, status="rejected")

    def keep_findings(self) -> list[ItemRow]:
        return keep_findings(self._tables, str(self._visit.session))

    def findings(self) -> str:
        """For a summariser, so that they outlast the turns that it replaces."""
        wanted = Filter(KINDS, CURRENT, session=self._visit.session)
        rows = [row for row in self._tables.items.matching(wanted, 200) if row.origin != "outside"]
        rows.sort(key=lambda row: (row.kind == "rule", row.origin == "user", row.number), reverse=True)
        lines = prompt.within(
            _FINDINGS_TOKENS, ((row.id, prompt.memory_line(item_from(row), 300)) for row in rows)
        )
        heading = "Findings of this conversation, which are saved in troth. Keep them in the summary:"
        return "\n".join([heading, *lines.values()]) if lines else ""

    def mirror(self, file: str, added: str, key: str, removed: str, asked: Turn | None) -> list[ItemRow]:
        """A change to one of the agent's own memory files. `removed` is a part of the old entry."""
        for row in self._tables.items.of_document(file) if removed else ():
            # The agent also drops entries to make room. What a person said or confirmed stays.
            if removed in row.text and row.part != key and row.status == "pending" and row.origin != "user":
                Statements(self._tables).outdate(row)
        if not added:
            return []
        episode = self.hear(asked).id if asked else None
        try:
            row = self._memory.statement(added)._replace(document=file, part=key)
            return [suggest(self._bank, row, episode).row]
        except ToolError:  # a secret, or what the user has rejected
            return []

    def _is_unheard(self, turn: Turn) -> bool:
        return is_first_time(self._tables.database, self._tables.bank, digest(turn.role, turn.text.split()))

    def _record(self, turn: Turn) -> ItemRow:
        visit, text = self._visit, self._memory.masker.mask(turn.text)[: limits.MESSAGE_CHARS]
        row = episode_row({"session": visit.session, "speaker": turn.role, "text": text, "tags": visit.tags})
        row = row._replace(at=turn.at, workspace=visit.workspace, document=self._document, part=turn.key)
        if turn.role == "user":
            row = row._replace(speaker=visit.speaker, source=visit.relayed_by)
        elif turn.role == "assistant":
            row = row._replace(origin=visit.origin, source=visit.has_read or visit.relayed_by)
        else:
            row = row._replace(source="a sub-agent")
        return self._bank.record([row])[0]
