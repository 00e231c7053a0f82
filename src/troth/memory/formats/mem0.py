"""mem0's memories: what `get_all` returns, and the exports of its platform and of OpenMemory."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from troth.memory.formats.entry import Entry, Read
from troth.memory.formats.records import Records

_SIGNS = frozenset({"hash", "user_id", "agent_id", "run_id", "categories"})
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def recognises(record: dict[str, Any]) -> bool:
    if "kind" in record or "speaker" in record:
        return False
    is_open_memory = {"content", "state"} <= record.keys() and not {"app", "app_id"}.isdisjoint(record)
    return is_open_memory or ("memory" in record and not _SIGNS.isdisjoint(record))


def read(record: dict[str, Any], where: str, records: Records) -> Iterator[Read]:
    if record.get("state") == "deleted":
        return
    # mem0's role says whom a memory came from. It does not make it a turn.
    found = records.entry(record | {"role": None}, where)
    identifier = str(record.get("id"))
    if isinstance(found, Entry) and _UUID.fullmatch(identifier):
        found = replace(found, document="mem0", key=identifier, ref=found.ref or identifier)
    yield found


def with_categories(memories: list[Any], export: dict[str, Any]) -> Iterator[Any]:
    """OpenMemory lists its categories once, and its memories point to them by id."""
    listed = export.get("categories")
    categories = [c for c in listed if isinstance(c, dict)] if isinstance(listed, list) else []
    names = {str(category.get("id")): category.get("name") for category in categories}
    for memory in memories:
        if isinstance(memory, dict) and isinstance(memory.get("category_ids"), list):
            memory = {"categories": [names.get(str(i)) for i in memory["category_ids"]]} | memory
        yield memory
