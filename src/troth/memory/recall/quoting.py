"""Hits that overlap: a memory and the turn that it quotes, and a turn whose memory was set aside."""

from dataclasses import dataclass

from troth.memory.learn.sources import set_aside, without
from troth.memory.recall.query import Query
from troth.memory.tables import Tables
from troth.memory.terms import content_terms
from troth.store.items import Filter, ItemRow


@dataclass
class Ranked:
    row: ItemRow
    signals: dict[str, float]
    support: float
    is_sure: bool

    @property
    def score(self) -> float:
        return sum(self.signals.values())


def without_set_aside(tables: Tables, ranked: list[Ranked], query: Query, wanted: Filter) -> list[Ranked]:
    """A turn loses its rejected words and, in a prompt, its outdated ones.

    If the query found it only by those, it shares their status.
    """
    turns = [
        each.row.number for each in ranked if each.row.kind == "episode" and each.row.status == "pending"
    ]
    aside, kept = set_aside(tables, turns), []
    for each in ranked:
        if quotes := aside.get(each.row.number):
            hidden = [quote for quote in quotes if quote.status == "rejected" or wanted.unprompted_for]
            matching = [quote for quote in quotes if content_terms(quote.quote) & query.terms.keys()]
            if matching and not content_terms(without(each.row.text, quotes)) & query.terms.keys():
                if matching[0] in hidden:
                    continue
                each.row = each.row._replace(status="superseded", until=matching[0].until)
            each.row = each.row._replace(text=without(each.row.text, hidden))
        kept.append(each)
    return kept


def with_turns_for_quotes(tables: Tables, ranked: list[Ranked], wanted: Filter) -> list[Ranked]:
    """A memory and the turn that it quotes are one hit: the turn or, in a prompt, the memory."""
    quoting = {
        each.row.number: each for each in ranked if each.row.kind != "episode" and not each.row.outcome
    }
    if not (links := tables.links.leaving(quoting, "source") if quoting else []):
        return ranked
    sources = tables.items.numbered(tables.items.passing(wanted, (link.target for link in links)))
    by_number, dropped = {each.row.number: each for each in ranked}, set()
    is_for_prompt = wanted.unprompted_for is not None
    for link in sorted(links, key=lambda link: -link.target):
        memory, source, turn = quoting[link.item], sources.get(link.target), by_number.get(link.target)
        if source is None:
            continue
        is_unjudged = memory.row.is_extracted and memory.row.status == source.status == "pending"
        if is_unjudged and not is_for_prompt:
            memory.row = source
        elif turn and memory.row.kind != "episode":
            adds_nothing = is_for_prompt and link.quote and turn.score < memory.score + 1
            if adds_nothing or source.text == memory.row.text:
                dropped.add(link.target)
    distinct: dict[int, Ranked] = {}
    for each in ranked:
        if each.row.number not in dropped:
            distinct.setdefault(each.row.number, each)
    return list(distinct.values())
