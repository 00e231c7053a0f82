"""One conversation of a Claude export: a list of messages, which newer exports link into a tree."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from troth.memory.formats.conversations import Turn, branch, episodes, misshapen
from troth.memory.formats.entry import Read
from troth.memory.formats.records import digest, text_of

_SPEAKERS = {"human": "user", "assistant": "assistant"}
_TOOL_PLACEHOLDER = re.compile(r"(```\n)?This block is not supported on your current device yet\.(\n```)?\n*")


class _Message(msgspec.Struct):
    sender: str
    uuid: str | None = None
    parent_message_uuid: str | None = None
    text: str | None = None
    content: list[Any] | None = None
    created_at: str | None = None


class _Conversation(msgspec.Struct):
    chat_messages: list[_Message]
    uuid: str | None = None
    name: str | None = None
    created_at: str | None = None
    current_leaf_message_uuid: str | None = None


def read(record: dict[str, Any], where: str) -> Iterator[Read]:
    try:
        chat = msgspec.convert(record, _Conversation)
    except (msgspec.ValidationError, UnicodeError) as error:
        yield misshapen("Claude", error, where)
        return
    identifier = chat.uuid or digest(chat.name, chat.created_at)
    yield from episodes("claude", identifier, chat.name, _turns(chat), where)


def _turns(chat: _Conversation) -> Iterator[Turn]:
    messages = {message.uuid or str(number): message for number, message in enumerate(chat.chat_messages)}
    for name in _current(messages, chat.current_leaf_message_uuid):
        message = messages[name]
        if message.sender in _SPEAKERS:
            # The flat text has the thinking folded in, so it serves only where there are no blocks.
            text = _TOOL_PLACEHOLDER.sub("", text_of(message.content or message.text)).strip()
            yield Turn(name, _SPEAKERS[message.sender], text, message.created_at or chat.created_at)


def _current(messages: dict[str, _Message], leaf: str | None) -> list[str]:
    parents = {name: message.parent_message_uuid for name, message in messages.items()}
    with_children = set(parents.values())
    if with_children.isdisjoint(messages):
        return list(messages)
    if leaf not in messages:
        leaves = (name for name in reversed(messages) if name not in with_children)
        leaf = max(leaves, key=lambda name: messages[name].created_at or "", default=None)
    return branch(parents, leaf)
