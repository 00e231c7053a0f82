"""What each file held before a turn changed it."""

import time
from typing import NamedTuple

from troth.store.database import Database


class FileChange(NamedTuple):
    turn: str
    path: str
    content_before: bytes | None  # None: the file did not exist
    mode_before: int | None
    digest_after: str | None  # None: the file was deleted


class ChangeStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, workspace: str, change: FileChange) -> None:
        """A turn that changes a file twice keeps the first "before" and the last "after"."""
        with self._database.transaction(durable=True):
            self._database.rows(
                """INSERT INTO file_changes
                       (turn, path, content_before, mode_before, digest_after, workspace, changed_at)
                   VALUES (?, ?, ?, ?, ?, ?, ?)
                   ON CONFLICT (turn, path) DO UPDATE SET digest_after = excluded.digest_after""",
                *change,
                workspace,
                time.time(),
            )

    def drop_if_outdated(self, turn: str, path: str, digest_now: str | None) -> None:
        sql = "DELETE FROM file_changes WHERE turn = ? AND path = ? AND digest_after IS DISTINCT FROM ?"
        self._database.rows(sql, turn, path, digest_now)

    def latest(self, workspace: str) -> list[FileChange]:
        rows = self._database.rows(
            """SELECT turn, path, content_before, mode_before, digest_after FROM file_changes WHERE turn =
               (SELECT turn FROM file_changes WHERE workspace = ? ORDER BY changed_at DESC LIMIT 1)
               ORDER BY changed_at DESC""",
            workspace,
        )
        return [FileChange(*row) for row in rows]

    def drop(self, turn: str, path: str) -> None:
        self._database.rows("DELETE FROM file_changes WHERE turn = ? AND path = ?", turn, path)

    def keep_newest_turns(self, workspace: str, count: int) -> None:
        self._database.rows(
            """DELETE FROM file_changes WHERE workspace = ? AND turn NOT IN
               (SELECT turn FROM file_changes WHERE workspace = ?
                GROUP BY turn ORDER BY MAX(changed_at) DESC LIMIT ?)""",
            workspace,
            workspace,
            count,
        )
