"""The model's three ways into memory. None of them confirms or erases anything."""

from collections.abc import Sequence

from troth.base.text import one_line
from troth.memory.checks import memory_row
from troth.memory.items import Item, is_users_word
from troth.memory.prompt import recall_result
from troth.memory.suggesting import suggest
from troth.store.items import Filter
from troth.tools.tool import Context, Output, tool
from troth.trust.audit import Audit, digest_of
from troth.trust.effects import Effects
from troth.trust.provenance import Source

MEMORY_TOOLS = ("remember", "recall", "forget")

_HITS = 5


@tool(lambda context, text: Effects(memory="write"))
def remember(context: Context, text: str) -> Output:
    """Save one lasting fact or preference for later sessions."""
    origin, source = context.gate.provenance.attribution()
    row = memory_row(text, origin=origin, source=source, session=context.session)
    return Output(suggest(context.memory, row, context.episode).remark, verification="verified")


@tool(lambda context, query: Effects(memory="read"))
def recall(context: Context, query: str) -> Output:
    """Search what was said and saved in earlier sessions."""
    found = context.memory.recall(query, _HITS + 1, Filter(workspace=str(context.workspace.root)))
    text, shown = recall_result([hit for hit in found if hit.id != context.episode][:_HITS])
    if removed := context.pager.search(query, _HITS - 1):
        is_good = any(hit.confidence != "low" for hit in shown)
        text, shown = (
            "\n".join(["Earlier in this session:", *removed, *[text] * is_good]),
            shown if is_good else [],
        )
    return Output(text, source=served(shown, context) if shown else None)


def served(items: Sequence[Item], context: Context) -> Source:
    """Logs that a model is given these, and says what they bring into the session."""
    Audit(context.memory.tables.database).add("memory", served=[digest_of(item.text) for item in items])
    others = sorted(
        (item for item in items if not is_users_word(item)), key=lambda item: item.origin != "outside"
    )
    if not others:
        return Source()
    return Source(others[0].source or f"memory {others[0].id}", is_outside=others[0].origin == "outside")


def _retires(context: Context, id: str) -> Effects:
    item = context.memory.get(id)
    return Effects(
        memory="write", retires_confirmed=one_line(item.text, 200) if item.use == "instruction" else None
    )


@tool(_retires)
def forget(context: Context, id: str) -> Output:
    """Stop recalling the memory with this id."""
    context.memory.review.retire(id, context.episode)
    return Output(f"Forgotten. `troth memory confirm {id}` brings it back.", verification="verified")
