"""Reading Hermes' session database, which Hermes may be writing to."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import apsw

from troth.base.errors import UsageError

_NEEDED = {
    "messages": {"id", "session_id", "role", "content", "timestamp"},
    "sessions": {"id", "source", "parent_session_id"},
}
# Older schemas lack these columns.
_OPTIONAL = {
    ("messages", "observed"): "NOT IFNULL(m.observed, 0)",  # overheard in a group chat
    ("sessions", "model_config"): "INSTR(IFNULL(s.model_config, ''), '\"_delegate_from\"') = 0",
}


class Message(NamedTuple):
    id: int
    session: str
    first_session: str  # the one that this session continues or branched from, else itself
    role: str
    content: str
    at: float


def is_state(path: Path) -> bool:
    try:
        with closing(_open(path)) as connection:
            return _fits(_columns(connection))
    except (apsw.Error, UnicodeError):
        return False


def messages(path: Path) -> Iterator[Message]:
    """Oldest first, without tool results, undone turns or subagents' sessions, whose user is a model."""
    try:
        with closing(_open(path)) as connection:
            columns = _columns(connection)
            if not _fits(columns):
                raise UsageError(
                    f"{path} is a database, but not Hermes' state.db. Export it as JSONL or CSV."
                )
            parents = {
                str(child): str(parent)
                for child, parent in connection.execute(
                    "SELECT id, parent_session_id FROM sessions WHERE parent_session_id IS NOT NULL"
                )
            }
            for number, session, role, content, at in connection.execute(_query(columns)):
                # As bytes, so that one damaged message does not end the query.
                text = content.decode("utf-8", "replace")
                yield Message(number, str(session), _first(str(session), parents), role, text, at)
    except (apsw.Error, UnicodeError) as error:
        raise UsageError(
            f"Cannot read {path} as Hermes' state.db ({error}). Close Hermes and try again, or use a backup."
        ) from error


def _open(path: Path) -> apsw.Connection:
    try:
        return _connect(path, "mode=ro")
    except (apsw.CantOpenError, apsw.ReadOnlyError):
        # In a read-only folder SQLite cannot make its index of the log. With no log, it needs none.
        log = Path(f"{path.resolve()}-wal")
        if log.exists() and log.stat().st_size:
            raise
        return _connect(path, "immutable=1")


def _connect(path: Path, option: str) -> apsw.Connection:
    flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
    connection = apsw.Connection(f"{path.resolve().as_uri()}?{option}", flags=flags)
    try:
        connection.set_busy_timeout(15_000)
        connection.execute("PRAGMA trusted_schema = OFF; PRAGMA schema_version").fetchall()
    except BaseException:
        connection.close()
        raise
    return connection


def _columns(connection: apsw.Connection) -> dict[str, set[str]]:
    sql = """SELECT c.name FROM sqlite_schema t, pragma_table_info(t.name) c
             WHERE t.type = 'table' AND t.name = ?"""
    return {table: {name for (name,) in connection.execute(sql, (table,))} for table in _NEEDED}


def _fits(columns: dict[str, set[str]]) -> bool:
    return all(needed <= columns[table] for table, needed in _NEEDED.items())


def _query(columns: dict[str, set[str]]) -> str:
    conditions = [
        "m.role IN ('user', 'assistant')",
        "m.content IS NOT NULL",
        "IFNULL(s.source, '') NOT IN ('subagent', 'tool')",
        *(condition for (table, column), condition in _OPTIONAL.items() if column in columns[table]),
    ]
    if "active" in columns["messages"]:
        is_compacted = "m.compacted = 1" if "compacted" in columns["messages"] else "0"
        conditions.append(f"(m.active IS NOT 0 OR {is_compacted})")
    return f"""SELECT m.id, m.session_id, m.role, CAST(m.content AS BLOB), m.timestamp
               FROM messages m LEFT JOIN sessions s ON s.id = m.session_id
               WHERE {" AND ".join(conditions)} ORDER BY m.id"""


def _first(session: str, parents: dict[str, str]) -> str:
    passed = set()
    while session in parents and session not in passed:
        passed.add(session)
        session = parents[session]
    return session
