"""Questions put to the user, and the standing grants that "always" leaves."""

import json
from typing import Literal, NamedTuple

from troth.base.text import new_id
from troth.store.database import Database

ApprovalStatus = Literal["pending", "allowed", "denied", "lapsed"]


class Approval(NamedTuple):
    id: str
    session: str
    call: str
    tool: str
    arguments: str
    reason: str
    kinds: str  # a JSON list of what a grant or a denial covers
    always: str
    status: ApprovalStatus
    asked_at: float

    @property
    def covers(self) -> list[str]:
        return list(json.loads(self.kinds))


class Grant(NamedTuple):
    id: str
    workspace: str
    kind: str


class ApprovalStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, approval: Approval) -> None:
        self._database.rows("INSERT INTO approvals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", *approval)

    def get(self, id: str) -> Approval | None:
        return next(iter(self._where("id = ?", id)), None)

    def pending(self) -> list[Approval]:
        return self._where("status = 'pending'")

    def in_session(self, session: str) -> list[Approval]:
        return self._where("session = ?", session)

    def answer(self, id: str, status: ApprovalStatus) -> None:
        self._database.rows("UPDATE approvals SET status = ? WHERE id = ?", status, id)

    def lapse(self, session: str) -> None:
        sql = "UPDATE approvals SET status = 'lapsed' WHERE session = ? AND status = 'pending'"
        self._database.rows(sql, session)

    def grant(self, workspace: str, kind: str) -> None:
        sql = "INSERT INTO grants VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        self._database.rows(sql, new_id("g"), workspace, kind)

    def is_granted(self, workspace: str, kind: str) -> bool:
        sql = "SELECT 1 FROM grants WHERE workspace = ? AND kind = ?"
        return bool(self._database.value(sql, workspace, kind))

    def grants(self) -> list[Grant]:
        return [Grant(*row) for row in self._database.rows("SELECT * FROM grants ORDER BY workspace, kind")]

    def revoke(self, id: str) -> bool:
        return bool(self._database.value("DELETE FROM grants WHERE id = ? RETURNING 1", id))

    def _where(self, condition: str, *values: str) -> list[Approval]:
        sql = f"SELECT {', '.join(Approval._fields)} FROM approvals WHERE {condition} ORDER BY asked_at"
        return [Approval(*row) for row in self._database.rows(sql, *values)]
