"""What OB1's clients know of a recall beyond its trace, with which it goes."""

from typing import NamedTuple

from troth.store.database import Database

_SELECT = """SELECT ob1_recalls.*, recalls.body FROM ob1_recalls JOIN recalls ON recalls.id = recall"""


class Ob1RecallRow(NamedTuple):
    id: str
    recall: str
    workspace: str
    body: str
    recall_body: str


class Ob1RecallStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, id: str, recall: str, workspace: str, body: str) -> None:
        """Unless the recall was forgotten meanwhile."""
        sql = "INSERT INTO ob1_recalls SELECT ?, id, ?, ? FROM recalls WHERE id = ?"
        self._database.rows(sql, id, workspace, body, recall)

    def get(self, id: str) -> Ob1RecallRow | None:
        rows = self._database.rows(f"{_SELECT} WHERE ob1_recalls.id = ?", id)
        return Ob1RecallRow(*rows[0]) if rows else None

    def replace(self, id: str, body: str) -> None:
        self._database.rows("UPDATE ob1_recalls SET body = ? WHERE id = ?", body, id)

    def of_workspace(self, name: str) -> list[Ob1RecallRow]:
        return [Ob1RecallRow(*row) for row in self._database.rows(f"{_SELECT} WHERE workspace = ?", name)]

    def delete(self, row: Ob1RecallRow) -> None:
        self._database.rows("DELETE FROM recalls WHERE id = ?", row.recall)
