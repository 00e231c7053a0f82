"""Long text is kept whole and shown a page at a time, behind a handle that read_file opens."""

import re
from typing import NamedTuple

import msgspec

from troth.base.errors import ToolError
from troth.store.sessions import SessionStore
from troth.tools.history import search_history

_HANDLE = re.compile(r"result:(\d{1,9})(?:@(\d{1,9}))?")


class Page(NamedTuple):
    text: str
    seen: dict[str, str]  # a file counts as read only once every page has been shown


class _Kept(msgspec.Struct):
    text: str
    seen: dict[str, str]


def is_handle(path: str) -> bool:
    return _HANDLE.fullmatch(path) is not None


class Pager:
    def __init__(self, sessions: SessionStore, session: str, size: int) -> None:
        self._sessions = sessions
        self._session = session
        self.size = size  # in UTF-8 bytes, which follow tokens more closely than characters do
        self.compacted_at = 0

    def first_page(self, text: str, seen: dict[str, str], end_matters: bool = False) -> Page:
        if len(text.encode()) <= self.size:
            return Page(text, seen)
        number = self._sessions.keep_result(self._session, msgspec.json.encode(_Kept(text, seen)).decode())
        if not end_matters:
            return Page(self._clipped(text, number, 0, self.size), {})
        end = text[-self.size :].encode()[-self.size // 2 :].decode(errors="ignore")
        return Page(f"{self._clipped(text, number, 0, self.size // 2)}\n{end}", {})

    def keep(self, text: str) -> str:
        """Returns its handle."""
        body = msgspec.json.encode(_Kept(text, {})).decode()
        return f"result:{self._sessions.keep_result(self._session, body)}"

    def search(self, query: str, limit: int) -> list[str]:
        """In what compactions have removed."""
        if not self.compacted_at:
            return []
        lines = []
        for passage in search_history(self._sessions, self._session, query, self.compacted_at, limit):
            has_more = len(passage.whole) > len(passage.excerpt) + 50
            more = (
                f'; read_file(path="{self.keep(passage.whole)}@{passage.start}") has more' if has_more else ""
            )
            lines.append(f"- {passage.excerpt} ({passage.origin}{more})")
        return lines

    def open(self, handle: str) -> Page:
        number, start = (int(part or 0) for part in _HANDLE.findall(handle)[0])
        body = self._sessions.kept_result(self._session, number)
        if body is None:
            raise ToolError(f"This session has no {handle}. Copy the handle from the shortened result.")
        kept = msgspec.json.decode(body, type=_Kept)
        if start >= len(kept.text):
            raise ToolError(f"result:{number} ends at character {len(kept.text)}.")
        if len(kept.text[start:].encode()) <= self.size:
            has_shown_all = self._sessions.note_shown(self._session, number, start, len(kept.text))
            return Page(kept.text[start:], kept.seen if has_shown_all else {})
        return Page(self._clipped(kept.text, number, start, self.size), {})

    def _clipped(self, text: str, number: int, start: int, size: int) -> str:
        room = size - 150  # for the notice
        page = text[start : start + room].encode()[:room].decode(errors="ignore")
        if (line_end := page.rfind("\n")) > len(page) // 2:
            page = page[: line_end + 1]
        end = start + len(page)
        self._sessions.note_shown(self._session, number, start, end)
        way_on = f'To go on, read_file(path="result:{number}@{end}")'
        notice = f"[Shortened: {len(text) - end:,} more characters. {way_on}]"
        return page + ("" if page.endswith("\n") else "\n") + notice
