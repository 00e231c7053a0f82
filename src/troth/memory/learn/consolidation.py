"""Idle work: links between memories, and lessons and procedures from repeated outcomes."""

import re
import time

from troth.base.text import new_id, one_line
from troth.memory.items import CURRENT, KINDS
from troth.memory.learn.secrets import without_secrets
from troth.memory.tables import Tables
from troth.memory.terms import COMMON, content_terms
from troth.store.items import Filter, ItemRow
from troth.store.links import LinkRow

_REPEATS = 3
_ALIKE = 0.5  # the share of two records' terms that both have
_OUTCOMES_COMPARED = 300
_LINKS_MADE = 3
_RAREST = 30  # a name that more items hold says little about any two of them
_NAME = re.compile(r"\b(?:[A-Z][^\W\d_]{2,}|[a-z]+[-_]?\d\w*)")
_SUMMARIES = {"failure": ("lesson", "Failed"), "success": ("procedure", "Worked")}


def consolidate_some(tables: Tables, wants_summaries: bool) -> bool:
    """Takes in the next items, in one transaction, so that nothing forgotten can return. False when done."""

    def take_in() -> bool:
        page = next(tables.items.every(after=tables.jobs.consolidated_to()), [])[:100]
        for row in page:
            if row.status in CURRENT and row.kind in KINDS and row.origin != "outside":
                _link_by_names(tables, row)
            if row.status in CURRENT and row.outcome and not _is_summary(row):
                _learn_from(tables, row, wants_summaries)
        if page:
            tables.jobs.set_consolidated_to(page[-1].number)
        return bool(page)

    return tables.write(take_in, durable=False)


def summed_up(tables: Tables, summary: ItemRow) -> list[str]:
    sources = tables.items.numbered(link.target for link in tables.links.leaving([summary.number], "source"))
    return [without_secrets(one_line(sources[number].text, 500)) for number in sorted(sources)]


def rewrite_summary(tables: Tables, read: ItemRow, summary: str, records: list[str]) -> None:
    row = tables.items.with_number(read.number)
    if row and row.status == "pending" and _is_summary(row) and summed_up(tables, row) == records:
        tables.rewrite(row, text=_headed(str(row.outcome), len(records), summary))


def _link_by_names(tables: Tables, row: ItemRow) -> None:
    text = row.text[:2000]
    names = {
        term for name in _NAME.findall(text) if name.lower() not in COMMON for term in content_terms(name)
    }
    shared: dict[int, float] = {}
    for name in sorted(names)[:12]:
        holders = tables.index.holders([name], _RAREST + 1).split(",")
        for number in map(int, holders) if 1 < len(holders) <= _RAREST else ():
            shared[number] = shared.get(number, 0) + 1 / len(holders)
    others = [
        other
        for other in tables.items.numbered(shared).values()
        if other.number < row.number and other.kind != "episode" and other.status in CURRENT
        if other.origin != "outside" and _names_inside(text, other.text[:2000])
    ]
    for other in sorted(others, key=lambda other: -shared[other.number])[:_LINKS_MADE]:
        tables.links.add(LinkRow(row.number, other.number, "related"))


def _names_inside(one: str, other: str) -> bool:
    """A capital that only ever opens a sentence makes no name."""
    common = set(_NAME.findall(one)) & set(_NAME.findall(other))
    return any(re.search(rf"[\w,] {re.escape(name)}\b", f"{one}\n{other}") for name in common)


def _learn_from(tables: Tables, row: ItemRow, wants_summary: bool) -> None:
    terms = content_terms(row.text[:1000])
    recent = tables.items.matching(Filter(outcome=row.outcome), _OUTCOMES_COMPARED)
    alike = [
        other
        for other in recent
        if not _is_summary(other) and _overlap(terms, content_terms(other.text[:1000])) >= _ALIKE
    ]
    if len(alike) < _REPEATS:
        return
    derived = tables.links.reaching((other.number for other in alike), "source")
    summary = next(filter(_is_summary, tables.items.numbered(link.item for link in derived).values()), None)
    if summary is None:
        kind = _SUMMARIES[str(row.outcome)][0]
        new = ItemRow(
            new_id("m"), kind, row.text[:1], row.at, time.time(), origin="model", outcome=row.outcome
        )
        (summary,) = tables.add([new._replace(certainty=0.6, is_extracted=True)])
    if summary.status != "pending":
        return  # a person has judged these words
    for other in alike:
        tables.links.add(LinkRow(summary.number, other.number, "source"))
    count = len(tables.links.leaving([summary.number], "source"))
    tables.rewrite(
        summary,
        text=_headed(str(row.outcome), count, without_secrets(one_line(alike[-1].text, 500))),
        strength=count,
        origin="outside" if "outside" in (summary.origin, *(other.origin for other in alike)) else "model",
    )
    if wants_summary:
        tables.jobs.add("summary", summary.number)


def _is_summary(row: ItemRow) -> bool:
    return (
        row.kind in ("lesson", "procedure") and row.origin in ("model", "outside") and row.fingerprint is None
    )


def _headed(outcome: str, count: int, text: str) -> str:
    return f"{_SUMMARIES[outcome][1]} {count} times: {text}"


def _overlap(one: set[str], other: set[str]) -> float:
    return len(one & other) / (len(one | other) or 1)
