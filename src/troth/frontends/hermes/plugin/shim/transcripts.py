"""What the user and the assistant said in a list of Hermes' messages."""

import time
from collections.abc import Iterator
from typing import Any

Message = dict[str, Any]

_LONGEST = 200_000
_BATCH_CHARS = 400_000  # a server takes 8 MiB, and JSON can spend twelve bytes on a character


def said_by(role: str, content: object, at: object = None) -> Message:
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    text = "\n".join(each for each in texts if isinstance(each, str))
    is_time = isinstance(at, int | float) and 0 < at <= time.time()
    return {"role": role, "text": text[:_LONGEST], "at": at if is_time else time.time()}


def spoken(messages: Any) -> list[Message]:
    """Without what was only overheard in a group, and the remarks that go with tool calls."""
    return [
        said_by(each["role"], each.get("content"), each.get("timestamp"))
        for each in messages or ()
        if isinstance(each, dict) and each.get("role") in ("user", "assistant")
        if not (each.get("tool_calls") or each.get("observed") or _is_synthetic(each))
    ]


def in_batches(messages: list[Message]) -> Iterator[list[Message]]:
    """At least one."""
    batch: list[Message] = []
    size = 0
    for message in messages:
        if batch and size + len(message["text"]) > _BATCH_CHARS:
            yield batch
            batch, size = [], 0
        batch.append(message)
        size += len(message["text"]) + 100
    yield batch


def undone_in(turns: list[tuple[Message, Message]], messages: Any, was_rewound: bool) -> list[Message]:
    """Takes from the end of `turns` those that `messages` has lost."""

    def is_there(said: Message) -> bool:
        same_role = (
            each for each in reversed(messages) if isinstance(each, dict) and each.get("role") == said["role"]
        )
        return any(said["text"].strip() in said_by("", each.get("content"))["text"] for each in same_role)

    undone: list[Message] = []
    while turns and (lost := [message for message in turns[-1] if not is_there(message)]):
        # Hermes rewords some messages, and the gateway compresses without a word.
        if not was_rewound and (len(lost) < 2 or "[CONTEXT COMPACTION" in str(messages)):
            break
        undone += lost
        turns.pop()
    return undone


def _is_synthetic(message: dict[str, Any]) -> bool:
    """Hermes marks the nudges and summaries that it writes in the user's name."""
    return any(str(key).endswith(("_synthetic", "_summary")) and value for key, value in message.items())
