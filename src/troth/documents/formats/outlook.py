"""An Outlook .msg file: a compound file with a stream for each property of the message."""

import struct
from datetime import UTC, datetime, timedelta
from typing import Any

from troth.documents.decoding import decoded
from troth.documents.formats.opened import Opened

_SUBJECT, _SENDER, _BODY, _HTML = "0037", "0C1A", "1000", "1013"
_SENDER_ADDRESSES, _RECIPIENT_ADDRESSES = ("5D01", "0C1F"), ("39FE", "3003")
_RECIPIENT, _FILE_NAMES, _FILE = "3001", ("3707", "3704", "3001"), "3701"
_SENT, _RECEIVED, _ROLE, _CODE_PAGE, _INTERNET_CODE_PAGE = 0x0039, 0x0E06, 0x0C15, 0x3FFD, 0x3FDE
_ROLES = {2: "Cc", 3: "Bcc"}
_NAMES_SHOWN = {"To": "0E04", "Cc": "0E03", "Bcc": "0E02"}


class _Storage:
    def __init__(self, compound: Any, path: str, header_bytes: int, charset: str = "") -> None:
        self.compound, self.path = compound, path
        fixed = self._stream("__properties_version1.0")[header_bytes:]
        entries = struct.iter_unpack("<HHIQ", fixed[: len(fixed) // 16 * 16])
        self.numbers = {tag: value if kind == 0x40 else value & 0xFFFFFFFF for kind, tag, _, value in entries}
        page = self.numbers.get(_CODE_PAGE) or self.numbers.get(_INTERNET_CODE_PAGE)
        self.charset = f"cp{page}" if page else charset

    def binary(self, tag: str) -> bytes:
        return self._stream(f"__substg1.0_{tag}0102")

    def text(self, *tags: str) -> str:
        for tag in tags:
            wide, narrow = (self._stream(f"__substg1.0_{tag}{kind}") for kind in ("001F", "001E"))
            if text := wide.decode("utf-16-le", "replace") or decoded(narrow.rstrip(b"\0"), self.charset):
                return text.rstrip("\0")
        return ""

    def inner(self, prefix: str) -> list["_Storage"]:
        paths = ("/".join(steps) for steps in self.compound.listdir(streams=False, storages=True))
        return [
            _Storage(self.compound, f"{path}/", 8, self.charset)
            for path in paths
            if path.startswith(self.path + prefix) and "/" not in path[len(self.path) :]
        ]

    def _stream(self, name: str) -> bytes:
        path = self.path + name
        return bytes(self.compound.openstream(path).read()) if self.compound.exists(path) else b""


def read(compound: Any) -> Opened:
    opened = Opened("Outlook e-mail")
    return opened.add("", _message_text(_Storage(compound, "", 32), opened))


def _message_text(message: _Storage, opened: Opened) -> str:
    sender, address = _person(message, _SENDER, _SENDER_ADDRESSES), message.text(*_SENDER_ADDRESSES)
    # Within an Exchange organization, the sender may have no other address than its path there.
    fields = {"From": [f"{sender} <{address}>".strip() if address not in sender else sender]}
    for each in message.inner("__recip_"):
        role = _ROLES.get(each.numbers.get(_ROLE, 1), "To")
        fields.setdefault(role, []).append(_person(each, _RECIPIENT, _RECIPIENT_ADDRESSES))
    for role, tag in _NAMES_SHOWN.items():
        if not any(fields.get(role, ())):
            fields[role] = [message.text(tag)]
    if 0 < (ticks := message.numbers.get(_SENT) or message.numbers.get(_RECEIVED, 0)) < 2**61:
        fields["Date"] = [f"{datetime(1601, 1, 1, tzinfo=UTC) + timedelta(seconds=ticks // 10**7)}"]
    fields["Subject"] = [message.text(_SUBJECT)]
    lines = [f"{name}: {', '.join(values)}" for name, values in fields.items() if any(values)]
    forwarded = []
    for each in message.inner("__attach_"):
        if message.compound.exists(
            f"{(path := f'{each.path}__substg1.0_{_FILE}000D/')}__properties_version1.0"
        ):
            inner = _Storage(message.compound, path, 24, message.charset)
            forwarded += ["[attached message]", _message_text(inner, opened)]
        elif content := each.binary(_FILE):
            lines.append(opened.attach(each.text(*_FILE_NAMES), content))
    return "\n".join([*lines, _body(message), *forwarded])


def _body(message: _Storage) -> str:
    if (text := message.text(_BODY)).strip():
        return text
    if page := message.text(_HTML).encode() or message.binary(_HTML):
        from troth.documents.formats.html import page_text

        return page_text(page)
    return "[Its text is in Outlook's own RTF only. Save it as .eml.]" * bool(message.binary("1009"))


def _person(storage: _Storage, name_tag: str, address_tags: tuple[str, ...]) -> str:
    name, address = storage.text(name_tag), storage.text(*address_tags)
    return f"{name} <{address}>".strip() if "@" in address and address != name else name
