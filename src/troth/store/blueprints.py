"""Blueprints, each under the call that made it."""

import time
from typing import NamedTuple

from troth.store.database import Database


class BlueprintRow(NamedTuple):
    id: str
    session: str
    body: str
    updated_at: float


class BlueprintStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, id: str, session: str, call: str, body: str) -> None:
        sql = """INSERT INTO blueprints VALUES (?, ?, ?, ?, ?)
                 ON CONFLICT (id) DO UPDATE SET body = excluded.body, updated_at = excluded.updated_at"""
        self._database.rows(sql, id, session, call, body, time.time())

    def of_call(self, session: str, call: str) -> str | None:
        sql = "SELECT body FROM blueprints WHERE session = ? AND call = ?"
        body: str | None = self._database.value(sql, session, call)
        return body

    def newest(self, limit: int, name: str | None = None) -> list[BlueprintRow]:
        """`name` is a blueprint's id or a session's name."""
        sql = """SELECT id, session, body, updated_at FROM blueprints
                 WHERE COALESCE(?, id) IN (id, session) ORDER BY updated_at DESC LIMIT ?"""
        return [BlueprintRow(*row) for row in self._database.rows(sql, name, limit)]
