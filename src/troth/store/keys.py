"""API keys, by their digests."""

import json
from collections.abc import Sequence
from typing import Literal, NamedTuple

from troth.store.database import Database

Role = Literal["reader", "agent", "owner"]
Banks = Sequence[str] | None  # None: all of them

IN_BANKS = "(? IS NULL OR bank IN (SELECT value FROM json_each(?)))"


def bank_values(banks: Banks) -> list[str | None]:
    """The values that go with IN_BANKS."""
    return [None if banks is None else json.dumps(list(banks))] * 2


class Key(NamedTuple):
    id: str
    name: str
    role: Role
    banks: Banks
    created_at: float


class KeyStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, key: Key, digest: str) -> None:
        with self._database.transaction(durable=True):
            row = (*key[:3], json.dumps(key.banks), key.created_at, digest)
            self._database.rows("INSERT INTO keys VALUES (?, ?, ?, ?, ?, ?)", *row)

    def with_digest(self, digest: str) -> Key | None:
        return next(iter(self._where("digest = ?", digest)), None)

    def every(self) -> list[Key]:
        return self._where("TRUE")

    def remove(self, id: str) -> bool:
        with self._database.transaction(durable=True):
            return bool(self._database.value("DELETE FROM keys WHERE id = ? RETURNING 1", id))

    def _where(self, condition: str, *values: str) -> list[Key]:
        sql = f"SELECT {', '.join(Key._fields)} FROM keys WHERE {condition} ORDER BY created_at"
        rows = self._database.rows(sql, *values)
        return [Key(id, name, role, json.loads(banks), at) for id, name, role, banks, at in rows]
