"""The newest recall traces of a bank."""

import time

from troth.store.database import Database

_KEPT = 500
NO_BANK = 0  # shared by the recalls from banks that do not exist


class RecallStore:
    def __init__(self, database: Database, bank: int) -> None:
        self._database = database
        self._bank = bank

    def add(self, id: str, body: str) -> None:
        self._database.rows("INSERT INTO recalls VALUES (?, ?, ?, ?)", id, self._bank, time.time(), body)
        oldest_kept = "SELECT at FROM recalls WHERE bank = ? ORDER BY at DESC LIMIT 1 OFFSET ?"
        sql = f"DELETE FROM recalls WHERE bank = ? AND at < ({oldest_kept})"
        self._database.rows(sql, self._bank, self._bank, _KEPT - 1)

    def get(self, id: str | None) -> str | None:
        """With no id, the newest."""
        sql = "SELECT body FROM recalls WHERE bank = ? AND id = COALESCE(?, id) ORDER BY at DESC LIMIT 1"
        body: str | None = self._database.value(sql, self._bank, id)
        return body

    def replace(self, id: str, body: str) -> None:
        self._database.rows("UPDATE recalls SET body = ? WHERE bank = ? AND id = ?", body, self._bank, id)

    def every(self) -> list[tuple[str, str]]:
        return self._database.rows("SELECT id, body FROM recalls WHERE bank = ?", self._bank)

    def delete(self, id: str) -> None:
        self._database.rows("DELETE FROM recalls WHERE bank = ? AND id = ?", self._bank, id)
