"""Episodes and memories in one bank, with their full-text index."""

from collections.abc import Sequence
from typing import NamedTuple

from troth.store.database import Database


class ItemRow(NamedTuple):
    id: str
    kind: str
    text: str
    status: str
    origin: str
    at: float
    session: str | None = None
    speaker: str | None = None
    ref: str | None = None
    source: str | None = None  # the episode that a memory came from


class Match(NamedTuple):
    row: ItemRow
    score: float
    terms_found: int


_COLUMNS = ", ".join(ItemRow._fields)


class ItemStore:
    def __init__(self, database: Database, bank: str) -> None:
        self._database = database
        self._bank = bank

    def add(self, row: ItemRow, terms: Sequence[str]) -> None:
        number = self._database.value(
            f"INSERT INTO items (bank, {_COLUMNS}) VALUES (?{', ?' * len(row)}) RETURNING number",
            self._bank,
            *row,
        )
        self._database.rows("INSERT INTO item_terms (rowid, terms) VALUES (?, ?)", number, " ".join(terms))

    def get(self, id: str) -> ItemRow | None:
        return next(iter(self._where("id = ?", id)), None)

    def memory_with_text(self, text: str) -> ItemRow | None:
        return next(iter(self._where("kind <> 'episode' AND text = ?", text)), None)

    def memories(self, status: str | None) -> list[ItemRow]:
        if status is None:
            return self._where("kind <> 'episode'")
        return self._where("kind <> 'episode' AND status = ?", status)

    def instructions(self) -> list[ItemRow]:
        return self._where("kind IN ('rule', 'preference') AND status = 'confirmed'")

    def set_status(self, id: str, status: str) -> None:
        self._database.rows("UPDATE items SET status = ? WHERE bank = ? AND id = ?", status, self._bank, id)

    def set_kind(self, id: str, kind: str) -> None:
        self._database.rows("UPDATE items SET kind = ? WHERE bank = ? AND id = ?", kind, self._bank, id)

    def erase(self, id: str) -> None:
        sql = "DELETE FROM items WHERE bank = ? AND id = ? RETURNING number"
        for (number,) in self._database.rows(sql, self._bank, id):
            self._database.rows("DELETE FROM item_terms WHERE rowid = ?", number)

    def search(self, terms: Sequence[str], limit: int, unprompted_for: str | None = None) -> list[Match]:
        """Best first. With `unprompted_for`, only what may enter that session's prompt unasked."""
        phrases = ['"' + term.replace('"', '""') + '"' for term in terms]
        condition, values = "", []
        if unprompted_for is not None:
            condition = """AND (status = 'confirmed' OR origin = 'user'
                                OR (origin = 'model' AND kind <> 'episode'))
                           AND COALESCE(session, '') <> ?"""
            values = [unprompted_for]
        rows = self._database.rows(
            f"""SELECT number, -rank, {_COLUMNS} FROM item_terms JOIN items ON number = item_terms.rowid
                WHERE item_terms MATCH ? AND bank = ? AND status IN ('pending', 'confirmed') {condition}
                ORDER BY rank, at DESC LIMIT ?""",
            " OR ".join(phrases),
            self._bank,
            *values,
            limit,
        )
        found = {number: 0 for number, *_ in rows}
        numbers = ", ".join(map(str, found))
        for phrase in phrases if rows else ():
            sql = f"SELECT rowid FROM item_terms WHERE item_terms MATCH ? AND rowid IN ({numbers})"
            for (number,) in self._database.rows(sql, phrase):
                found[number] += 1
        return [Match(ItemRow(*fields), score, found[number]) for number, score, *fields in rows]

    def _where(self, condition: str, *values: str) -> list[ItemRow]:
        sql = f"SELECT {_COLUMNS} FROM items WHERE bank = ? AND {condition} ORDER BY number"
        return [ItemRow(*row) for row in self._database.rows(sql, self._bank, *values)]
