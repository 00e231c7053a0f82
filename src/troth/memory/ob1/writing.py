"""A write-back: each statement becomes an item, unless its project has that one already."""

import time

import msgspec

from troth.base import limits
from troth.base.errors import UsageError
from troth.base.text import one_line
from troth.memory.bank import Bank
from troth.memory.checks import memory_row, run_tags
from troth.memory.items import AN_AGENTS_KEY
from troth.memory.learn.statements import Statements
from troth.memory.ob1.memories import Details, Given, Memories, Ob1Memory, digest, in_project, uuid_of
from troth.memory.ob1.requests import Model, Payload, Writeback
from troth.memory.ob1.screening import Screen
from troth.store.items import ItemRow
from troth.store.ob1_memories import Ob1Row

DAY = 86_400
UNCONFIRMED_CERTAINTY = 0.6

_MOST_STATEMENTS = 200
_SOURCE_CHARS = 2_000
_KINDS = {
    "decision": "decision",
    "output": "fact",
    "lesson": "lesson",
    "constraint": "rule",
    "open_question": "question",
    "work_log": "next_step",
    "failure": "failure",
    "artifact_reference": "fact",
}


def checked_statements(payload: Payload, screen: Screen) -> list[tuple[str, str]]:
    """Each with its memory type."""
    by_type = {
        "decision": payload.decisions,
        "output": payload.outputs,
        "lesson": payload.lessons,
        "constraint": payload.constraints,
        "open_question": payload.unresolved_questions,
        "work_log": [f"Next step: {step}" for step in payload.next_steps if step.strip()],
        "failure": payload.failures,
        "artifact_reference": [
            f"{each.kind}: {each.description or each.uri}\n{each.uri}" for each in payload.artifacts
        ],
    }
    statements = [(type, text) for type, texts in by_type.items() for text in texts if text.strip()]
    if not statements:
        raise UsageError("memory_payload holds nothing to remember. Put text in a list such as lessons.")
    if len(statements) > _MOST_STATEMENTS:
        raise UsageError(f"A write-back can hold {_MOST_STATEMENTS} memories at most. Send several.")
    screen.refuse_unsafe(statements)
    return statements


class Writing:
    def __init__(self, bank: Bank, request: Writeback, is_owner: bool) -> None:
        self._bank, self._tables, self._memories = bank, bank.tables, Memories(bank.tables)
        self._request, self._is_owner, self._project = request, is_owner, request.project_id or None
        claimed = request.provenance
        is_vouched_for = claimed.default_status in ("user_confirmed", "imported")
        self._is_confirmed = is_owner and is_vouched_for and not claimed.requires_review
        self._details = self._details_from(Screen(bank.parts.settings))

    def keep(self, statements: list[tuple[str, str]]) -> list[Ob1Memory]:
        """All of them or none."""
        numbers = self._tables.write(
            lambda: [self._keep_once(index, *statement) for index, statement in enumerate(statements)]
        )
        kept = self._memories.numbered(numbers)
        self._bank.follow_up(list({memory.item.number: memory.item for memory in kept}.values()))
        return kept

    def _keep_once(self, index: int, type: str, text: str) -> int:
        request, store = self._request, self._memories.store
        key = request.idempotency_key or (request.runtime.name, request.task_id, request.step_id, type, text)
        write = digest(request.workspace_id, self._project, self._is_confirmed, key, index)
        if (number := store.written_under(write)) is None:
            item = self._item(type, text)
            number = (self._repeated(item) or self._add(item, type)).number
            store.add_write(write, number, "".join(run_tags(task=request.task_id)))
        return number

    def _repeated(self, item: ItemRow) -> ItemRow | None:
        """Only the very same words count, so that confirming these vouches for no others."""
        if not self._is_confirmed and (rejected := self._memories.rejected_like(item, self._project)):
            return rejected
        alike = self._tables.items.with_fingerprint(str(item.fingerprint))
        same = [
            other.number
            for other in alike
            if (other.text, other.kind, other.binds, other.workspace) == (item.text, item.kind, "", None)
            if other.origin != "outside"  # which would keep it out of recall
        ]
        for earlier in self._memories.numbered(same):
            if self._is_confirmed and earlier.item.status != "confirmed":
                self._memories.save(earlier.side._replace(mark=None), self._details)
                return Statements(self._tables).confirm(earlier.item)
            if earlier.standing.lifecycle == "active":
                return earlier.item
        return None

    def _add(self, item: ItemRow, type: str) -> ItemRow:
        (item,) = self._tables.add([item])
        item = self._tables.items.change(item, id=uuid_of(item))
        retention = self._request.retention
        days = min(filter(None, (retention.stale_after_days, retention.ttl_days)), default=None)
        side = Ob1Row(
            item.number,
            type,
            "project" if self._project else "personal",
            self._project,
            self._request.channel.id,
            stale_after=days and item.at + days * DAY,
        )
        self._memories.save(side, self._details)
        statements = Statements(self._tables)
        return statements.confirm(item) if self._is_confirmed else statements.settle(item)

    def _item(self, type: str, text: str) -> ItemRow:
        request, project = self._request, self._project
        model = next(iter(request.models_used), Model())
        tags = run_tags(
            runtime=request.runtime.name, model=model.model, provider=model.provider, task=request.task_id
        )
        if project:  # one word, as troth takes memories whose tags share no word to be about two things
            tags.append(one_line(f"project:{'_'.join(project.split())}", limits.NAME_CHARS))
        vouched_by = "import" if request.provenance.default_status == "imported" else "user"
        item = memory_row(
            text,
            _KINDS[type],
            origin=vouched_by if self._is_confirmed else "model",
            source=None if self._is_owner else AN_AGENTS_KEY,
            tags=tags,
        )
        return in_project(item._replace(certainty=UNCONFIRMED_CERTAINTY), project)

    def _details_from(self, screen: Screen) -> Details:
        request, claimed = self._request, self._request.provenance.default_status
        sources = [
            msgspec.structs.replace(
                source,
                uri=source.uri and screen.masked(source.uri[:_SOURCE_CHARS]),
                title=source.title and screen.masked(source.title[:_SOURCE_CHARS]),
            )
            for source in request.source_refs
        ]
        given = Given(
            idempotency_key=request.idempotency_key,
            flow_id=request.flow_id,
            runtime_version=request.runtime.version,
            channel_kind=request.channel.kind,
            channel_thread_id=request.channel.thread_id,
            source_refs=sources,
            models_used=request.models_used,
        )
        return Details(
            given,
            provenance="generated" if claimed == "user_confirmed" and not self._is_owner else claimed,
            confidence=request.provenance.confidence,
            schema_version=request.schema_version,
            retention=request.retention,
            confirmed_at=time.time() if self._is_confirmed else None,
        )
