"""The model's three ways into memory. None of them confirms or erases anything."""

from collections.abc import Sequence

from troth.base.errors import ToolError
from troth.base.text import one_line
from troth.memory.checks import memory_row
from troth.memory.items import Item
from troth.memory.learn.secrets import holds_secret
from troth.memory.learn.sources import rests_on
from troth.memory.prompt import memory_line
from troth.store.items import Filter
from troth.tools.tool import Context, Output, tool
from troth.trust.audit import Audit, digest_of
from troth.trust.effects import Effects
from troth.trust.provenance import Source

_HITS = 5


@tool(lambda context, text: Effects(memory="write"))
def remember(context: Context, text: str) -> Output:
    """Save one lasting fact or preference for later sessions."""
    if holds_secret(text):
        raise ToolError("Not saved: memory is no place for a password or a key. Suggest a password manager.")
    turn = context.memory.tables.items.get(context.episode or "")
    origin, source = (
        ("model", None) if turn and rests_on(text, turn.text) else context.gate.provenance.attribution()
    )
    source = source or (turn.source if turn else None)
    row = context.memory.remember(
        memory_row(text, origin=origin, source=source, session=context.session), context.episode
    )
    if row.status == "rejected":
        raise ToolError("Not saved: that was rejected or forgotten before. Only the user can restore it.")
    if any(link.relation == "conflicts" for link in context.memory.review.links(row.id)):
        return Output(
            "Saved for the user to review: it conflicts with an earlier memory.", verification="verified"
        )
    return Output("Saved.", verification="verified")


@tool(lambda context, query: Effects(memory="read"))
def recall(context: Context, query: str) -> Output:
    """Search what was said and saved in earlier sessions."""
    found = context.memory.recall(query, _HITS + 1, Filter(workspace=str(context.workspace.root)))
    hits = [hit for hit in found if hit.id != context.episode][:_HITS]
    if lines := [memory_line(hit, 1500) for hit in hits if hit.confidence != "low"]:
        return Output(
            "\n".join(lines), source=served([hit for hit in hits if hit.confidence != "low"], context)
        )
    weak = [memory_line(hit, 300) for hit in hits[:2]]
    if not weak:
        return Output("Nothing in memory matches.")
    return Output("\n".join(["No good match. The nearest:", *weak]), source=served(hits[:2], context))


def served(items: Sequence[Item], context: Context) -> Source:
    """Logs that a model is given these, and says what they bring into the session."""
    Audit(context.memory.tables.database).add("memory", served=[digest_of(item.text) for item in items])
    others = sorted(
        (item for item in items if not item.is_users_word), key=lambda item: item.origin != "outside"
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
