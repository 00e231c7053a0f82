"""Sessions and their append-only history."""

import time
from contextlib import AbstractContextManager
from typing import NamedTuple

from troth.store.database import Database


class SessionRow(NamedTuple):
    name: str
    workspace: str
    prefix: str
    setup: str


class SessionStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def together(self) -> AbstractContextManager[None]:
        """What is written inside is stored whole or not at all."""
        return self._database.transaction()

    def get(self, name: str) -> SessionRow | None:
        rows = self._database.rows("SELECT name, workspace, prefix, setup FROM sessions WHERE name = ?", name)
        return SessionRow(*rows[0]) if rows else None

    def latest(self, workspace: str) -> str | None:
        name: str | None = self._database.value(
            "SELECT name FROM sessions WHERE workspace = ? ORDER BY updated_at DESC LIMIT 1", workspace
        )
        return name

    def save(self, row: SessionRow) -> None:
        """A session's prefix is written once and never changes."""
        self._database.rows(
            """INSERT INTO sessions VALUES (?, ?, ?, ?, ?) ON CONFLICT (name) DO UPDATE SET
               workspace = excluded.workspace, setup = excluded.setup, updated_at = excluded.updated_at""",
            *row,
            time.time(),
        )

    def messages(self, session: str) -> list[str]:
        rows = self._database.rows("SELECT body FROM messages WHERE session = ? ORDER BY position", session)
        return [body for (body,) in rows]

    def append(self, session: str, position: int, body: str) -> None:
        self._database.rows("INSERT INTO messages VALUES (?, ?, ?)", session, position, body)

    def mark_started(self, session: str, call: str) -> None:
        with self._database.transaction(durable=True):
            self._database.rows("INSERT INTO started_calls VALUES (?, ?)", session, call)

    def unmark_started(self, session: str, call: str) -> None:
        self._database.rows("DELETE FROM started_calls WHERE session = ? AND call = ?", session, call)

    def was_started(self, session: str, call: str) -> bool:
        sql = "SELECT 1 FROM started_calls WHERE session = ? AND call = ?"
        return bool(self._database.value(sql, session, call))

    def keep_result(self, session: str, body: str) -> int:
        return int(
            self._database.value(
                """INSERT INTO long_results SELECT ?, COALESCE(MAX(number), 0) + 1, ?, 0
                   FROM long_results WHERE session = ? RETURNING number""",
                session,
                body,
                session,
            )
        )

    def kept_result(self, session: str, number: int) -> str | None:
        sql = "SELECT body FROM long_results WHERE session = ? AND number = ?"
        body: str | None = self._database.value(sql, session, number)
        return body

    def note_shown(self, session: str, number: int, start: int, end: int) -> bool:
        """True when everything up to `end` has now been shown, with no gap."""
        sql = """UPDATE long_results SET shown_to = CASE WHEN shown_to < ? THEN ? ELSE shown_to END
                 WHERE session = ? AND number = ? AND shown_to >= ? RETURNING 1"""
        return bool(self._database.value(sql, end, end, session, number, start))
