"""Workspaces that the user trusts, each with its AGENTS.md as it was then."""

import time
from typing import NamedTuple

from troth.store.database import Database


class WorkspaceRow(NamedTuple):
    path: str
    instructions: str = ""
    trusted_at: float | None = None
    told_of: str = ""  # the digest of the untrusted text that the user last heard of


class WorkspaceStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, path: str) -> WorkspaceRow:
        rows = self._database.rows("SELECT * FROM workspaces WHERE path = ?", path)
        return WorkspaceRow(*rows[0]) if rows else WorkspaceRow(path)

    def trusted(self) -> list[WorkspaceRow]:
        sql = "SELECT * FROM workspaces WHERE trusted_at IS NOT NULL ORDER BY path"
        return [WorkspaceRow(*row) for row in self._database.rows(sql)]

    def trust(self, path: str, instructions: str) -> None:
        sql = """INSERT INTO workspaces VALUES (?, ?, ?, '') ON CONFLICT (path) DO UPDATE
                 SET instructions = excluded.instructions, trusted_at = excluded.trusted_at, told_of = ''"""
        with self._database.transaction(durable=True):
            self._database.rows(sql, path, instructions, time.time())

    def revoke(self, path: str) -> bool:
        sql = "DELETE FROM workspaces WHERE path = ? AND trusted_at IS NOT NULL RETURNING 1"
        with self._database.transaction(durable=True):
            return bool(self._database.value(sql, path))

    def note_told(self, path: str, digest: str) -> None:
        sql = """INSERT INTO workspaces (path, told_of) VALUES (?, ?)
                 ON CONFLICT (path) DO UPDATE SET told_of = excluded.told_of"""
        self._database.rows(sql, path, digest)
