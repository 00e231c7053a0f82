"""Where a history is cut, and how what stays is made smaller. A call and its results go or stay together."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from troth.agent.session import tokens_of
from troth.base.text import one_line
from troth.base.tokens import guess_tokens, within_tokens
from troth.models.chat import Message, Summary, ToolResult, UserMessage
from troth.tools.paging import Pager

_PRUNED_TOKENS = 70  # about what a pruned result takes
_NOTICE_TOKENS = 50


class Cut(NamedTuple):
    dropped: list[Message]
    request: UserMessage | None  # the newest, where the tail does not reach back to it
    tail: list[Message]


def size_of(messages: Sequence[Message]) -> int:
    return sum(map(tokens_of, messages))


def tail_start(messages: Sequence[Message], tokens: int) -> int:
    """Of the newest whole steps that fit, and at least one."""
    start, size = len(messages), 0
    for at in reversed(range(len(messages))):
        size += tokens_of(messages[at])
        if isinstance(messages[at], Summary) or (size > tokens and start < len(messages)):
            break
        if not (isinstance(messages[at], ToolResult) or getattr(messages[at], "joins_result", False)):
            start = at
    return start


def size_if_pruned(messages: Sequence[Message]) -> int:
    return sum(_PRUNED_TOKENS if _is_prunable(each) else tokens_of(each) for each in messages)


def pruned(message: Message, pager: Pager) -> Message:
    """The model must read a file again before it may replace it."""
    if not (isinstance(message, ToolResult) and _is_prunable(message)):
        return message
    handle = pager.keep(message.text)
    text = f'{within_tokens(one_line(message.text, 80), 30)} [Pruned. To see it, read_file(path="{handle}")]'
    return msgspec.structs.replace(message, text=text, seen={}, warning="")


def cut_at(start: int, messages: Sequence[Message], most: int, pager: Pager) -> Cut:
    """The tail and the request each take at most `most` tokens."""
    newest = max((at for at, each in enumerate(messages) if isinstance(each, UserMessage)), default=-1)
    tail = list(messages[start:])
    if size_of(tail) > most:  # one large step, or the request alone
        tail = [] if start == newest else _with_shorter_results(tail, most, pager)
        start = start if tail else len(messages)
    request = messages[newest] if 0 <= newest < start else None
    dropped: list[Message] = [
        each for each in messages[:start] if each is not request and not isinstance(each, Summary)
    ]
    return Cut(dropped, _slimmed(request, most, pager) if isinstance(request, UserMessage) else None, tail)


def clipped(text: str, tokens: int, pager: Pager) -> str:
    if guess_tokens(text) <= tokens:
        return text
    start = within_tokens(text, tokens - _NOTICE_TOKENS)
    return f'{start}\n[Shortened. To go on, read_file(path="{pager.keep(text)}@{len(start)}")]'


def _is_prunable(message: Message) -> bool:
    return isinstance(message, ToolResult) and tokens_of(message) > _PRUNED_TOKENS * 1.5


def _with_shorter_results(step: list[Message], most: int, pager: Pager) -> list[Message]:
    """Empty where the calls themselves are too large. They are never altered: a model would copy that."""
    first, *results = step
    each = (most - tokens_of(first)) // max(len(results), 1) - 20
    if not results or each < _PRUNED_TOKENS:
        return []
    return [
        first,
        *(
            msgspec.structs.replace(result, text=clipped(result.text, each, pager), seen={}, warning="")
            if isinstance(result, ToolResult) and tokens_of(result) > each
            else result
            for result in results
        ),
    ]


def _slimmed(request: UserMessage, most: int, pager: Pager) -> UserMessage:
    """Its words come first, then what it handed over. Attached files can be read again."""
    text = clipped(request.text, most, pager)
    material = request.material and clipped(request.material, most - guess_tokens(text), pager)
    left = most - guess_tokens(text) - guess_tokens(material)
    context = request.context if guess_tokens(request.context) <= min(left, most // 4) else ""
    return msgspec.structs.replace(request, text=text, material=material, context=context, files=[])
