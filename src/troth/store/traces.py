"""Turns, and the events that each one emitted."""

import time
from typing import NamedTuple

from troth.store.database import Database

_TURNS = "SELECT id, session, text, status, started_at FROM turns"


class TurnRow(NamedTuple):
    id: str
    session: str
    text: str
    status: str
    started_at: float


class TraceStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def start(self, turn: str, session: str, text: str) -> None:
        sql = "INSERT INTO turns VALUES (?, ?, ?, 'unfinished', ?)"
        self._database.rows(sql, turn, session, text, time.time())

    def set_status(self, turn: str, status: str) -> None:
        self._database.rows("UPDATE turns SET status = ? WHERE id = ?", status, turn)

    def add_event(self, turn: str, body: str) -> None:
        self._database.rows(
            "INSERT INTO events SELECT ?, COALESCE(MAX(position), 0) + 1, ?, ? FROM events WHERE turn = ?",
            turn,
            time.time(),
            body,
            turn,
        )

    def events(self, turn: str, after: int = 0) -> list[tuple[float, str]]:
        sql = "SELECT at, body FROM events WHERE turn = ? AND position > ? ORDER BY position"
        return [(at, body) for at, body in self._database.rows(sql, turn, after)]

    def get(self, turn: str) -> TurnRow | None:
        rows = self._database.rows(f"{_TURNS} WHERE id = ?", turn)
        return TurnRow(*rows[0]) if rows else None

    def newest(self, limit: int, session: str | None = None) -> list[TurnRow]:
        where, values = ("WHERE session = ?", [session]) if session else ("", [])
        rows = self._database.rows(f"{_TURNS} {where} ORDER BY started_at DESC LIMIT ?", *values, limit)
        return [TurnRow(*row) for row in rows]
