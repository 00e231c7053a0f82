"""Decisions and next steps that the assistant stated in a session. The user's are extracted as they speak."""

from troth.base.text import new_id
from troth.memory.learn.secrets import holds_secret
from troth.memory.learn.statements import Statements
from troth.memory.tables import Tables
from troth.store.items import Filter, ItemRow

_KINDS = ("decision", "next_step", "lesson")
_TURNS_READ = 400
_MOST = 8


def keep_findings(tables: Tables, session: str) -> list[ItemRow]:
    """Inside the caller's transaction. They are as sound as the turns that they come from, and no more."""
    from troth.memory.learn.rules import found_by_rules  # its patterns take long to compile

    turns = tables.items.matching(Filter(["episode"], ["pending"], session=session), _TURNS_READ)
    replies = [turn for turn in turns if turn.speaker == "assistant"]
    taken = {link.target for link in tables.links.reaching((turn.number for turn in replies), "source")}
    found = [
        (reply, finding)
        for reply in replies
        if reply.number not in taken
        for finding in found_by_rules(reply.text)
        if finding.kind in _KINDS and not holds_secret(finding.quote)
    ]
    kept = []
    for reply, (quote, kind) in found[-_MOST:]:
        row = ItemRow(
            new_id("m"), kind, quote, reply.at, reply.learnt_at, origin=reply.origin, session=session
        )
        row = row._replace(source=reply.source, tags=reply.tags, is_extracted=True)
        kept.append(Statements(tables).keep(row, reply, quote))
    return kept
