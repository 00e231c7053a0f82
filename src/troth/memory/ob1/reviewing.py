"""OB1's review actions, as changes to an item's own status and text."""

import time

from troth.base.errors import TrothError, UsageError
from troth.memory.bank import Bank
from troth.memory.checks import episode_row
from troth.memory.items import AN_AGENTS_KEY, CURRENT
from troth.memory.learn.statements import Statements
from troth.memory.ob1.memories import Memories, Ob1Memory, digest, in_project
from troth.memory.ob1.requests import Review
from troth.memory.ob1.screening import Screen
from troth.memory.ob1.writing import UNCONFIRMED_CERTAINTY
from troth.store.items import ItemRow
from troth.store.links import LinkRow


class OwnersAct(TrothError):
    """Something that an agent's key may not do."""


class Reviewing:
    def __init__(self, bank: Bank, request: Review, is_owner: bool) -> None:
        self._bank, self._tables, self._request, self._is_owner = bank, bank.tables, request, is_owner
        self._memories, self._statements = Memories(bank.tables), Statements(bank.tables)
        self._screen = Screen(bank.parts.settings)

    def apply_to(self, id: str) -> Ob1Memory:
        def change() -> list[ItemRow]:
            memory = self._memories.get(id)
            self._check_right_to(memory)
            self._act_on(memory)
            return self._keep_notes(memory.item)

        notes = self._tables.write(change)
        memory = self._memories.get(id)
        self._bank.follow_up([*notes, *([memory.item] if self._request.action == "edit" else [])])
        return memory

    def _check_right_to(self, memory: Ob1Memory) -> None:
        if self._is_owner:
            return
        item, action = memory.item, self._request.action
        if action == "confirm":  # a model reads this, so it names no command that confirms
            raise OwnersAct("Only an owner's key confirms a memory. Leave it for the user to review.")
        if action == "edit" and self._request.summary:  # clients show it in place of the text that is judged
            raise OwnersAct("Only an owner's key sets a summary. Send content alone.")
        is_open = item.status == "pending" or (item.status, action) == ("rejected", "reject")
        if not is_open or item.source != AN_AGENTS_KEY or memory.details.is_reviewed_by_owner:
            raise OwnersAct(
                "An agent's key reviews only pending memories that such a key wrote, and that no owner "
                "has reviewed. Use an owner's key."
            )

    def _act_on(self, memory: Ob1Memory) -> None:
        side = memory.side
        match self._request.action:
            case "confirm":
                self._statements.confirm(memory.item)
                memory.details.confirmed_at = time.time()
                side = side._replace(mark=None, stale_after=None)
            case "reject":
                self._statements.reject(memory.item)
            case "evidence_only":
                self._make_evidence(memory.item)
                has_expired = memory.standing.lifecycle == "stale"
                stale_after = None if has_expired else side.stale_after
                side = side._replace(mark=None, is_accepted=True, stale_after=stale_after)
            case "restrict_scope":
                mark = "restricted" if memory.item.status in CURRENT else side.mark
                side = side._replace(mark=mark, visibility=self._request.visibility or "personal")
            case "mark_stale":
                self._outdate(memory.item)
                side = side._replace(mark="stale")
            case "dispute":
                self._outdate(memory.item)
                side = side._replace(mark="disputed")
            case "merge":
                self._replace(memory, by=self._related_to(memory))
                side = side._replace(mark="merged")
            case "supersede":
                self._replace(self._related_to(memory), by=memory)
            case "edit":
                self._edit(memory)
        memory.details.reviewed_at = time.time()
        memory.details.is_reviewed_by_owner |= self._is_owner
        self._memories.save(side, memory.details)

    def _make_evidence(self, item: ItemRow) -> None:
        if item.status in ("confirmed", "superseded"):
            self._tables.items.change(item, status="pending", until=None, certainty=UNCONFIRMED_CERTAINTY)

    def _outdate(self, item: ItemRow) -> None:
        if item.status in CURRENT:
            self._statements.outdate(item)

    def _related_to(self, memory: Ob1Memory) -> Ob1Memory:
        id = self._request.related_memory_id
        if not id or id.lower() == memory.id:
            raise UsageError(f"{self._request.action} needs related_memory_id, the id of another memory.")
        return self._memories.get(id)

    def _replace(self, old: Ob1Memory, by: Ob1Memory) -> None:
        self._check_right_to(old)
        if by.item.status not in CURRENT:
            raise UsageError(f"{by.id} is {by.standing.lifecycle}, so it replaces nothing. Confirm it first.")
        self._outdate(old.item)
        self._tables.links.add(LinkRow(by.item.number, old.item.number, "replaces"))

    def _edit(self, memory: Ob1Memory) -> None:
        content, summary = self._request.content, self._request.summary
        self._screen.refuse_unsafe((memory.side.memory_type, text) for text in (content, summary) if text)
        text = content if content and content.strip() else memory.item.text
        if text != memory.item.text:
            self._reword(memory.item, text, memory.side.project)
            memory.details.given.summary = None
        if summary:
            memory.details.given.summary, memory.details.summary_of = summary, digest(text)

    def _reword(self, item: ItemRow, text: str, project: str | None) -> None:
        new = in_project(item._replace(text=text), project)
        if not self._is_owner and self._memories.rejected_like(new, project):
            raise OwnersAct("That statement was rejected. Only an owner's key can bring it back.")
        # Passed as not current, or it would be weighed against memories outside its project.
        self._statements.reword(item._replace(status="superseded"), text, item.kind)
        new = self._tables.items.change(new, fingerprint=new.fingerprint, slot=new.slot)
        if new.status in CURRENT:
            self._statements.settle(new, has_last_word=True)

    def _keep_notes(self, item: ItemRow) -> list[ItemRow]:
        request = self._request
        if not (request.notes and request.notes.strip()):
            return []
        actor = (request.actor_label or request.reviewer or request.actor_id or "").strip()
        turn = {"session": "ob1", "speaker": "annotation", "text": self._screen.masked(request.notes)}
        note = episode_row(turn | {"ref": actor or None})
        source = None if self._is_owner else AN_AGENTS_KEY
        return self._bank.record([note._replace(origin="model", source=source)], source=item.id)
