"""Questions put to the user, and the standing grants that "always" leaves."""

from typing import Literal, NamedTuple

import msgspec

from troth.base.text import new_id
from troth.store.database import Database

ApprovalStatus = Literal["pending", "allowed", "denied", "lapsed"]
# Asked before the call ran; after a try that was cut short; or about changes that were taken back.
Stage = Literal["before", "again", "keep"]

EVERY_WORKSPACE = "*"


class Terms(msgspec.Struct, omit_defaults=True):
    """What an answer means."""

    digest: str  # of all that was shown
    stage: Stage = "before"
    kinds: list[str] = []  # what "always" grants, and what "no" refuses from then on
    opens: list[str] = []  # the guards that a yes lifts for this call
    paths: list[str] = []  # what a no protects from other tools
    programs: list[str] = []  # likewise
    result: str = ""  # of the try


class Approval(NamedTuple):
    id: str
    session: str
    call: str
    tool: str
    arguments: str
    reason: str
    preview: str
    terms: Terms
    always: str
    status: ApprovalStatus
    asked_at: float
    answered_by: str = ""


class Grant(NamedTuple):
    id: str
    workspace: str
    kind: str


class ApprovalStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, approval: Approval) -> None:
        row = approval._asdict() | {"terms": msgspec.json.encode(approval.terms).decode()}
        self._database.rows(f"INSERT INTO approvals VALUES (?{', ?' * (len(row) - 1)})", *row.values())

    def get(self, id: str) -> Approval | None:
        return next(iter(self._where("id = ?", id)), None)

    def pending(self) -> list[Approval]:
        return self._where("status = 'pending'")

    def in_session(self, session: str) -> list[Approval]:
        return self._where("session = ?", session)

    def answer(self, id: str, status: ApprovalStatus, by: str) -> None:
        self._database.rows("UPDATE approvals SET status = ?, answered_by = ? WHERE id = ?", status, by, id)

    def lapse(self, session: str, call: str | None = None) -> None:
        sql = """UPDATE approvals SET status = 'lapsed'
                 WHERE session = ? AND status = 'pending' AND call = COALESCE(?, call)"""
        self._database.rows(sql, session, call)

    def drop(self, session: str, before: float) -> None:
        self._database.rows("DELETE FROM approvals WHERE session = ? AND asked_at < ?", session, before)

    def grant(self, workspace: str, kind: str) -> None:
        sql = "INSERT INTO grants VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        self._database.rows(sql, new_id("g"), workspace, kind)

    def granted(self, workspace: str) -> set[str]:
        sql = "SELECT kind FROM grants WHERE workspace IN (?, ?)"
        return {kind for (kind,) in self._database.rows(sql, workspace, EVERY_WORKSPACE)}

    def grants(self) -> list[Grant]:
        return [Grant(*row) for row in self._database.rows("SELECT * FROM grants ORDER BY workspace, kind")]

    def revoke(self, id: str) -> bool:
        return bool(self._database.value("DELETE FROM grants WHERE id = ? RETURNING 1", id))

    def _where(self, condition: str, *values: str) -> list[Approval]:
        sql = f"SELECT {', '.join(Approval._fields)} FROM approvals WHERE {condition} ORDER BY asked_at"
        rows = (Approval(*row) for row in self._database.rows(sql, *values))
        return [row._replace(terms=msgspec.json.decode(str(row.terms), type=Terms)) for row in rows]
