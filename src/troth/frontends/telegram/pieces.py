"""A letter of the outbox, as the messages that carry it."""

import hashlib
from typing import NamedTuple

from troth.base.errors import NotFound
from troth.frontends.cli.memory.shared import binds_shown
from troth.frontends.cli.output import printable
from troth.frontends.telegram.api import Buttons
from troth.frontends.telegram.chat import PRIVATE, Chat
from troth.frontends.telegram.markup import from_markdown
from troth.frontends.telegram.parts import Part, Span, code_block, split, tag
from troth.memory.items import Item, is_users_word
from troth.store.approvals import ApprovalStore
from troth.store.inbox import Inbox
from troth.store.telegram import Letter

_BOLD = (tag("b"),)
_PREVIEW_CHARS = 7_000  # a longer one comes as a file
_HEADINGS = {
    "result": "✅ {}",
    "reminder": "⏰ Reminder",
    "approval": "✋ {}",
    "failure": "⚠️ {} failed",
    "paused": "⏸ {} is paused",
}


class File(NamedTuple):
    name: str
    content: bytes


class Piece(NamedTuple):
    body: Part | File
    buttons: Buttons = ()
    approval: str = ""  # which its buttons answer


def pieces_of(letter: Letter, chat: Chat) -> list[Piece]:
    """The same ones each time, so that a restart can go on from the next. None for what is out of date."""
    if not chat.may_tell_of(letter.session):
        return _text([Span(f"There is news from session {letter.session}. {PRIVATE}")])
    match letter.kind:
        case "markdown":
            return _text(from_markdown(letter.text)) or _text([Span("The reply was empty.")])
        case "approval":
            return _approval(letter.about, "✋ troth asks", chat)
        case "memory":
            return _memory(letter.about, chat)
        case "task":
            return _task(int(letter.about), chat)
        case "file":
            return [Piece(File(letter.about, chat.store.content_of(letter)))]
    return _text([Span(letter.text)])


def wording_of(item: Item) -> str:
    """A button carries this, so that it cannot confirm a memory that has changed since it was shown."""
    return hashlib.sha256(repr((item.text, item.kind, item.deny, item.ask)).encode()).hexdigest()[:12]


def _text(spans: list[Span], buttons: Buttons = (), approval: str = "") -> list[Piece]:
    parts = split(spans)
    return [*map(Piece, parts[:-1]), *(Piece(last, buttons, approval) for last in parts[-1:])]


def _approval(id: str, heading: str, chat: Chat) -> list[Piece]:
    approval = ApprovalStore(chat.database).get(id)
    if approval is None or approval.status != "pending":
        return []
    preview, is_diff = printable(approval.preview.rstrip("\n")), approval.preview.startswith("--- ")
    spans, before = [Span(heading, _BOLD), Span(printable(f" · {approval.tool}\n{approval.reason}\n"))], []
    if len(preview) > _PREVIEW_CHARS:
        before = [Piece(File(name := f"{id}.{'diff' if is_diff else 'txt'}", preview.encode()))]
        spans.append(Span(f"All of it is in {name}, above."))
    else:
        spans.append(Span(preview, (code_block("diff" * is_diff),)))
    if approval.always:
        spans.append(Span(f"\n“Always” lets troth {printable(approval.always)}."))
    answers = {"once": "Allow once", **({"always": "Always"} if approval.always else {}), "no": "No"}
    return before + _text(spans, [(label, f"approval {id} {how}") for how, label in answers.items()], id)


def _memory(id: str, chat: Chat) -> list[Piece]:
    try:
        item = (memory := chat.memory()).get(id)
    except NotFound:
        return []
    if item.status != "pending" or not chat.may_tell(chat.bank):
        return []
    lines = [item.text + binds_shown(item.deny, item.ask)]
    if not is_users_word(item):
        lines.append(f"These are not your words. They come from: {item.source or item.origin}")
    lines += [
        f"Conflicts with: {link.item.text}" for link in memory.links(id) if link.relation == "conflicts"
    ]
    heading = "Make this a rule?" if item.kind == "rule" else f"Is this {item.kind.replace('_', ' ')} right?"
    buttons = [(how.title(), f"memory {id} {how} {wording_of(item)}") for how in ("confirm", "reject")]
    return _text([Span(heading, _BOLD), Span(printable("\n".join(["", *lines])))], buttons)


def _task(number: int, chat: Chat) -> list[Piece]:
    found = next((each for each in Inbox(chat.database).unsent(20) if each.number == number), None)
    if found is None:
        return []
    if not chat.may_tell(found.bank):
        return _text([Span(f"Task {found.task} has news: see `troth task show {found.task}`. {PRIVATE}")])
    heading = _HEADINGS[found.kind].format(found.title)
    if found.kind == "approval" and found.approval:
        return _approval(found.approval, heading, chat)
    words = from_markdown(found.text) if found.kind == "result" else [Span(found.text)]
    return _text([Span(heading, _BOLD), Span("\n"), *words])
