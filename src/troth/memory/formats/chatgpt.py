"""One conversation of a ChatGPT export: a tree of messages."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from troth.memory.formats.conversations import Turn, branch, episodes, misshapen
from troth.memory.formats.entry import Read
from troth.memory.formats.records import digest, text_of

# Private-use characters fence what the app draws as a widget. Only an entity's name is part of the sentence.
_ENTITY = re.compile('\ue200entity\ue202\\["[^"\ue200]*", ?"([^"\ue200]*)"[^\ue200\ue201]*\ue201')
_WIDGET = re.compile(" ?\ue200[^\ue200\ue201]*\ue201|[\ue203-\ue206]|【[\\d:]+†[^【】]*】")


class _Author(msgspec.Struct):
    role: str


class _Content(msgspec.Struct):
    content_type: str = "text"
    parts: list[Any] | None = None


class _Message(msgspec.Struct):
    author: _Author
    content: _Content | None = None
    create_time: float | str | None = None
    recipient: str | None = None
    metadata: dict[str, Any] | None = None


class _Node(msgspec.Struct):
    message: _Message | None = None
    parent: str | None = None


class _Conversation(msgspec.Struct):
    mapping: dict[str, _Node]
    current_node: str | None = None
    conversation_id: str | None = None
    id: str | None = None
    title: str | None = None
    create_time: float | str | None = None


def read(record: dict[str, Any], where: str) -> Iterator[Read]:
    try:
        chat = msgspec.convert(record, _Conversation)
    except (msgspec.ValidationError, UnicodeError) as error:
        yield misshapen("ChatGPT", error, where)
        return
    identifier = chat.conversation_id or chat.id or digest(chat.title, chat.create_time)
    yield from episodes("chatgpt", identifier, chat.title, _turns(chat), where)


def _turns(chat: _Conversation) -> Iterator[Turn]:
    at = chat.create_time
    for name in branch({name: node.parent for name, node in chat.mapping.items()}, _leaf(chat)):
        if message := chat.mapping[name].message:
            at = message.create_time or at
            yield Turn(name, message.author.role, _said(message), at)


def _leaf(chat: _Conversation) -> str | None:
    if chat.current_node in chat.mapping:
        return chat.current_node

    def written(name: str) -> float:
        message = chat.mapping[name].message
        return message.create_time if message and isinstance(message.create_time, float) else 0

    parents = {node.parent for node in chat.mapping.values()}
    return max((name for name in reversed(chat.mapping) if name not in parents), key=written, default=None)


def _said(message: _Message) -> str:
    if (
        message.author.role not in ("user", "assistant")
        or message.recipient not in (None, "all")  # a tool call
        or (message.metadata or {}).get("is_visually_hidden_from_conversation")
        or message.content is None
        or message.content.content_type not in ("text", "multimodal_text")
    ):
        return ""
    parts = [
        part.get("text")
        if isinstance(part, dict) and part.get("content_type") == "audio_transcription"
        else part
        for part in message.content.parts or []
    ]
    text = text_of(parts)
    if any(mark in text for mark in "\ue200\ue203†"):  # far quicker than the patterns
        text = _WIDGET.sub("", _ENTITY.sub(r"\1", text)).strip()
    return text
