"""A bank as lossless JSON lines, or as the MEMORY.md and USER.md that other agents keep."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Literal

import msgspec

from troth.base.times import moment
from troth.memory.checks import USERS
from troth.memory.items import CURRENT, STATEMENT_KINDS, Origin, item_fields
from troth.memory.tables import Tables
from troth.store.items import Filter, ItemRow
from troth.store.links import Relation

_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=200)]


class ExportedLink(msgspec.Struct):
    relation: Relation
    target: _Name
    quote: str = ""


class ExportLine(msgspec.Struct, kw_only=True):
    troth: Literal[1]  # the format's version
    id: _Name
    text: str
    kind: str
    status: Literal["pending", "confirmed", "rejected", "superseded"] = "pending"
    use: str = "evidence"
    origin: Origin = "import"
    at: datetime
    until: datetime | None = None
    learnt_at: datetime | None = None
    session: str | None = None
    speaker: str | None = None
    ref: str | None = None
    workspace: str | None = None
    outcome: str | None = None
    tags: tuple[str, ...] = ()
    certainty: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.7
    strength: Annotated[float, msgspec.Meta(ge=1, le=1e9)] = 1
    votes: Annotated[int, msgspec.Meta(ge=-(10**9), le=10**9)] = 0
    deny: tuple[str, ...] = ()
    ask: tuple[str, ...] = ()
    source: str | None = None
    used_at: datetime | None = None
    repeated_at: datetime | None = None
    is_extracted: bool = False
    document: str | None = None
    part: str | None = None
    links: list[ExportedLink] = []


def exported(tables: Tables, format: str) -> Iterator[str]:
    if format == "jsonl":
        yield from _json_lines(tables)
        return
    from troth.memory.formats.memory_files import render

    rows = tables.items.matching(Filter(kinds=STATEMENT_KINDS, statuses=CURRENT))
    # Another agent takes these files as true, so what rests on outside text needs confirming first.
    trusted = [row for row in rows if row.origin != "outside" or row.status == "confirmed"]
    trusted.sort(key=lambda row: (row.status != "confirmed", -row.strength))
    yield render([_attributed(row) for row in trusted if _is_about_user(row) == (format == "user.md")])


def _json_lines(tables: Tables) -> Iterator[str]:
    for page in tables.items.every():
        links = tables.links.leaving(row.number for row in page)
        targets = tables.items.numbered(link.target for link in links)
        by_item: dict[int, list[ExportedLink]] = {}
        for link in links:
            if link.target in targets:
                by_item.setdefault(link.item, []).append(
                    ExportedLink(link.relation, targets[link.target].id, link.quote)
                )
        for row in page:
            line = ExportLine(
                troth=1,
                **item_fields(row),
                used_at=None if row.used_at is None else moment(row.used_at),
                repeated_at=None if row.repeated_at is None else moment(row.repeated_at),
                is_extracted=bool(row.is_extracted),
                document=row.document,
                part=row.part,
                links=by_item.get(row.number, []),
            )
            yield msgspec.json.encode(line).decode() + "\n"


def _is_about_user(row: ItemRow) -> bool:
    if row.document is not None:
        return "\nuser\n" in row.tags
    opening = row.text.casefold().replace("’", "'").removeprefix("the ")
    is_own = _is_users(row) and opening.startswith(("i ", "i'", "my ", "user ", "user's ", "call me "))
    return row.kind in ("fact", "preference") and (is_own or (_is_users(row) and row.kind == "preference"))


def _is_users(row: ItemRow) -> bool:
    return row.speaker is None or row.speaker.casefold() in USERS


def _attributed(row: ItemRow) -> str:
    return row.text if _is_users(row) else f"{row.speaker}: {row.text}"
