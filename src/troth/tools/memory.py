"""The model's three ways into memory. None of them confirms or erases anything."""

from html import escape

from troth.base.text import one_line
from troth.memory.items import Item
from troth.tools.tool import Context, Output, tool
from troth.trust.effects import Effects

_HITS = 5


def memory_line(item: Item, width: int) -> str:
    """One labelled line, escaped so that no stored text can close the block it stands in."""
    source = {"user": "the user said", "model": "you said", "outside": "from outside text, unchecked"}[
        item.origin
    ]
    if item.use == "instruction":
        source = "instruction, confirmed by the user"
    elif item.kind != "episode" and item.origin != "outside":
        source = "noted"
    return f"- {escape(one_line(item.text, width), quote=False)} ({source}, {item.at:%Y-%m-%d}, id {item.id})"


@tool(lambda context, text: Effects(memory="write"))
def remember(context: Context, text: str) -> Output:
    """Save one lasting fact or preference for later sessions."""
    item = context.memory.remember(
        text,
        origin="outside" if context.has_outside_text else "model",
        session=context.session,
        source=context.episode,
    )
    if item.status == "rejected":
        return Output(
            "Not saved: that was rejected or forgotten before. Only the user can restore it.", failed=True
        )
    return Output("Saved.", verification="verified")


@tool(lambda context, query: Effects(memory="read"))
def recall(context: Context, query: str) -> Output:
    """Search what was said and saved in earlier sessions."""
    hits = [hit for hit in context.memory.recall(query, _HITS + 1) if hit.id != context.episode][:_HITS]
    return Output("\n".join(memory_line(hit, 1500) for hit in hits) or "Nothing in memory matches.")


def _retires(context: Context, id: str) -> Effects:
    item = context.memory.get(id)
    return Effects(
        memory="write", retires_confirmed=one_line(item.text, 200) if item.use == "instruction" else None
    )


@tool(_retires)
def forget(context: Context, id: str) -> Output:
    """Stop recalling the memory with this id."""
    context.memory.set_status(id, "rejected")
    if context.episode:  # "Forget that ..." would bring the words back
        context.memory.set_status(context.episode, "rejected")
    return Output(f"Forgotten. `troth memory confirm {id}` brings it back.", verification="verified")
