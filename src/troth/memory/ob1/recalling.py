"""troth's recall, within the scope and the limits that an OB1 client asks for."""

import time

from troth.memory.bank import Bank
from troth.memory.items import CURRENT, KINDS
from troth.memory.learn.secrets import without_secrets
from troth.memory.ob1.memories import Memories, Ob1Memory
from troth.memory.ob1.requests import Recall
from troth.memory.ob1.traces import Returned, save_request
from troth.memory.ob1.writing import DAY
from troth.memory.prompt import tokens_in
from troth.store.items import Filter
from troth.store.ob1_memories import Ob1Filter, item_test

_NO_FOLDER = ""  # leaves out memories that apply in one folder only


def recall(bank: Bank, request: Recall) -> tuple[str, list[Ob1Memory]]:
    """The id of its trace, and the memories, best first."""
    hits = bank.recall(request.query, request.limits.max_items, _filter_for(request), is_traced=True)
    found = Memories(bank.tables).of_items(hit.id for hit in hits)
    fitting = [_for_a_model(memory) for memory in _within(request.limits.max_tokens, found)]
    returned = [Returned(memory.id, memory.item.id, memory.policy) for memory in fitting]
    return save_request(bank.tables.database, str(hits.trace), request, returned), fitting


def _filter_for(request: Recall) -> Filter:
    scope, days = request.scope, request.limits.recency_days
    wanted = Ob1Filter(
        applies_to_project=request.project_id if scope.project_only and request.project_id else None,
        seen_from_channel=request.channel.id or "",
        hidden_visibility=None if scope.visibility == "personal" else "personal",
        lifecycle=None if scope.include_stale else "active",
        written_since=days and time.time() - days * DAY,
        is_vouched_for=None if scope.include_unconfirmed else True,
        is_unchecked_outside_text=False,  # clients put what they recall into prompts unasked
    )
    statuses = (*CURRENT, "superseded") if scope.include_stale else CURRENT
    return Filter(KINDS, statuses, workspace=_NO_FOLDER, also=item_test(wanted))


def _within(tokens: int, memories: list[Ob1Memory]) -> list[Ob1Memory]:
    """The best one comes whatever its size: cut short, it could say something else."""
    fitting: list[Ob1Memory] = []
    for memory in memories:
        if (size := tokens_in(memory.item.text)) <= tokens or not fitting:
            fitting.append(memory)
            tokens -= size
    return fitting


def _for_a_model(memory: Ob1Memory) -> Ob1Memory:
    if memory.item.status == "confirmed":
        return memory
    return memory._replace(item=memory.item._replace(text=without_secrets(memory.item.text)))
