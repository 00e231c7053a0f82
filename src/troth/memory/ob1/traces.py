"""A recall's trace as OB1's clients see it: the request, what was returned, and what was used."""

import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from troth.base.errors import NotFound
from troth.base.text import new_id, one_line
from troth.memory.bank import Bank
from troth.memory.learn.secrets import without_secrets
from troth.memory.ob1.memories import UsePolicy
from troth.memory.ob1.requests import Recall, Usage
from troth.memory.ob1.screening import Screen
from troth.memory.recall.traces import RecallTrace, Understood
from troth.store.database import Database
from troth.store.ob1_recalls import Ob1RecallRow, Ob1RecallStore
from troth.store.recalls import NO_BANK, RecallStore

_QUERY_CHARS = 2_000
_REASON_CHARS = 500


class Returned(msgspec.Struct):
    memory_id: str
    item: str
    policy: UsePolicy
    ignored_reason: str | None = None


class Asked(msgspec.Struct):
    request: Recall  # without its query, which the recall's own trace has
    returned: list[Returned]


class Ob1Trace(NamedTuple):
    id: str
    recall: RecallTrace
    asked: Asked

    @property
    def request(self) -> Recall:
        return msgspec.structs.replace(self.asked.request, query=self.recall.query)


def trace_from(row: Ob1RecallRow) -> Ob1Trace:
    recall = msgspec.json.decode(row.recall_body, type=RecallTrace)
    return Ob1Trace(row.id, recall, msgspec.json.decode(row.body, type=Asked))


def find_trace(database: Database, id: str) -> Ob1Trace | None:
    row = Ob1RecallStore(database).get(id.lower())
    return trace_from(row) if row else None


def no_such_trace(id: str) -> NotFound:
    return NotFound(
        f"There is no recall {one_line(id, 40)!r} for this key. Give the request_id of a recent one."
    )


def save_request(database: Database, recall: str, request: Recall, returned: Sequence[Returned]) -> str:
    id, asked = str(uuid.uuid4()), Asked(msgspec.structs.replace(request, query="-"), list(returned))
    Ob1RecallStore(database).add(id, recall, request.workspace_id, msgspec.json.encode(asked).decode())
    return id


def save_recall_from_no_bank(database: Database, request: Recall) -> str:
    """A client can report on it like any other, and no bank is made for it."""
    query = without_secrets(request.query[:_QUERY_CHARS])
    trace = RecallTrace(new_id("r"), datetime.now(UTC), query, Understood(), [], [])
    with database.transaction():
        RecallStore(database, NO_BANK).add(trace.id, msgspec.json.encode(trace).decode())
        return save_request(database, trace.id, request, [])


def report_usage(bank: Bank, id: str, usage: Usage) -> None:
    """Ids that the recall did not return are passed over."""
    database, screen = bank.tables.database, Screen(bank.parts.settings)
    used, reasons = set(usage.used_memory_ids), {each.memory_id: each.reason for each in usage.ignored}

    def change() -> None:
        if (trace := find_trace(database, id)) is None:
            raise no_such_trace(id)
        present = [each for each in trace.asked.returned if bank.tables.items.get(each.item)]
        ignored = [each for each in present if each.memory_id in reasons]
        helped = [each for each in present if each.memory_id in used and each not in ignored]
        for each in helped:
            each.ignored_reason = None
        for each in ignored:
            reason = reasons[each.memory_id]
            each.ignored_reason = reason and one_line(screen.masked(reason), _REASON_CHARS)
        bank.review.report_usage(
            (each.item for each in helped), (each.item for each in ignored), trace.recall.id
        )
        Ob1RecallStore(database).replace(trace.id, msgspec.json.encode(trace.asked).decode())

    bank.tables.write(change, durable=False)
