"""A flat record, from JSON or a table's row, as an entry."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from troth.base.errors import UsageError
from troth.base.text import one_line, well_formed
from troth.memory.formats.dates import parse_date
from troth.memory.formats.entry import Entry, Problem
from troth.memory.items import KINDS

# Each field's spellings, the preferred one first.
FIELDS = {
    "text": ("text", "memory", "content", "note"),
    "id": ("id",),
    "kind": ("kind",),
    "at": ("at", "date", "created_at", "timestamp", "created"),
    "session": ("session", "session_id"),
    "speaker": ("speaker", "role"),
    "ref": ("ref",),
    "tags": ("tags", "tag", "categories"),
    "outcome": ("outcome",),
}
NO_TEXT = 'It has no text. Put some in a field named "text", "memory", "content" or "note".'
_ROLES = {"user": "user", "human": "user", "assistant": "assistant"}


class Records:
    """One file's records. They are keyed by id or else by content, so adding a line disturbs no other."""

    def __init__(self, path: Path, dayfirst: bool | None) -> None:
        self._document = document_of(path)
        self._session = well_formed(path.stem)
        self._dayfirst = dayfirst
        self._seen: Counter[str] = Counter()

    def entry(self, record: Mapping[str, object], where: str) -> Entry | Problem:
        try:
            return self._entry(_known_fields(record), where)
        except UsageError as error:
            return Problem(where, str(error))

    def _entry(self, fields: dict[str, object], where: str) -> Entry:
        text = text_of(fields.get("text"))
        if not text:
            raise UsageError(NO_TEXT)
        identifier, kind, session, speaker, ref, outcome = (
            _label(fields.get(name), name) for name in ("id", "kind", "session", "speaker", "ref", "outcome")
        )
        speaker = speaker and _ROLES.get(speaker.lower(), speaker)
        kind = _kind(kind, speaker)
        at = parse_date(fields.get("at"), self._dayfirst)
        identity = digest(session, identifier) if identifier else digest(session, speaker, text)
        tags = _tags(fields.get("tags"))
        self._seen[identity] += 1
        return Entry(
            document=self._document,
            key=f"{identity}-{self._seen[identity]}",
            where=where,
            text=text,
            kind=kind,
            at=at,
            session=session or (self._session if kind == "episode" else None),
            speaker=speaker,
            ref=ref,
            outcome=outcome,
            tags=tags,
        )


def field_name(written: str) -> str:
    return "_".join(written.lower().strip(" \ufeff:*").replace("-", " ").split())


def text_of(content: object) -> str:
    """A string, or the text among a chat message's typed parts."""
    if isinstance(content, list):
        parts = (p.get("text") if isinstance(p, dict) and p.get("type") == "text" else p for p in content)
        content = "\n\n".join(part.strip() for part in parts if isinstance(part, str) and part.strip())
    return well_formed(content).replace("\0", "").strip() if isinstance(content, str) else ""


def document_of(path: Path) -> str:
    return well_formed(str(path.resolve()))


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def distinct(words: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(word for word in words if word))


def _known_fields(record: Mapping[str, object]) -> dict[str, object]:
    given = {
        field_name(name): value
        for name, value in record.items()
        if value is not None and not (isinstance(value, str) and not value.strip())
    }
    return {field: next((given[n] for n in names if n in given), None) for field, names in FIELDS.items()}


def _label(value: object, field: str) -> str | None:
    if isinstance(value, dict | list | bool):
        raise UsageError(f"Its {field} is neither a string nor a number. Make it a string.")
    return None if value is None else well_formed(str(value)).strip()


def _kind(written: str | None, speaker: str | None) -> str:
    if written is None:
        return "episode" if speaker else "fact"
    kind, kinds = field_name(written), (*KINDS, "episode")
    if kind not in kinds:
        raise UsageError(f"{one_line(written, 40)!r} is not a kind. Use one of {', '.join(kinds)}.")
    if kind == "episode" and not speaker:
        raise UsageError("An episode needs a speaker. Add one, or change the kind.")
    return kind


def _tags(value: object) -> tuple[str, ...]:
    if isinstance(value, str):  # "a, b", "#a #b", or a list that was printed into a cell
        value = [tag.strip().strip("'\"") for tag in re.split(r"[,;|]|\s#", value.strip().strip("[]"))]
    tags = value if isinstance(value, list) else [value]
    return distinct((_label(tag, "tag") or "").lstrip("#") for tag in tags)
