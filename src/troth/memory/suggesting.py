"""A model's own statement, in troth's agent or in another."""

from typing import NamedTuple

from troth.base.errors import ToolError
from troth.memory.bank import Bank
from troth.memory.learn.secrets import holds_secret
from troth.memory.learn.sources import rests_on
from troth.store.items import ItemRow


class Suggestion(NamedTuple):
    row: ItemRow
    remark: str  # for the model


def suggest(bank: Bank, row: ItemRow, episode: str | None) -> Suggestion:
    """`row` names what the model had read. That does not count if the user said it all in `episode`."""
    if holds_secret(row.text):
        raise ToolError("Not saved: memory is no place for a password or a key. Suggest a password manager.")
    turn = bank.tables.items.get(episode or "")
    if turn and rests_on(row.text, turn.text):
        row = row._replace(origin="model", source=None)
    kept = bank.remember(row._replace(source=row.source or (turn.source if turn else None)), episode)
    if kept.status == "rejected":
        raise ToolError("Not saved: that was rejected or forgotten before. Only the user can restore it.")
    if any(link.relation == "conflicts" for link in bank.review.links(kept.id)):
        return Suggestion(kept, "Saved for the user to review: it conflicts with an earlier memory.")
    return Suggestion(kept, "Saved.")
