"""The user's own words, which outlast the turns that they began. No model has a hand in this."""

import re
from collections.abc import Callable, Sequence

import msgspec

from troth.agent.questions import is_plain_question
from troth.agent.session import Saying
from troth.base.tokens import guess_tokens
from troth.memory.learn.sources import sentences

# English only. In another language the oldest messages go first.
_STANDING = re.compile(
    r"\b(?:never|always|don['’]?t|do not|must|only|ask|before|avoid|prefer|make sure|from now on|should|every"
    r"|unless|without|remember|rule|goal|keep|leave|use)\b",
    re.IGNORECASE,
)


def standing_sentences(text: str) -> list[str]:
    return [sentence for sentence in sentences(text) if _STANDING.search(sentence)]


def fitted(sayings: Sequence[Saying], tokens: int) -> tuple[list[Saying], int]:
    """All of them where they fit. Also returns how many that could be instructions were cut or left out.

    What gives way, oldest first: questions and single words; all but the first and the standing sentences
    of a message; messages with no such sentence; and at last any. The opening message goes last each time.
    """
    kept = list(dict.fromkeys(reversed(sayings)))[::-1]  # of two that are the same, the later counts
    excess, cut = sum(map(_size, kept)) - tokens, 0
    passes: tuple[Callable[[str], str], ...] = (_unless_idle, _gist, _if_standing, lambda text: "")
    for shorten in passes:
        order = [*range(1, len(kept)), 0][: len(kept)]
        if shorten is _gist:
            order.sort(key=lambda at: -_size(kept[at]) * (_size(kept[at]) > tokens // 4))
        for at in order:
            is_spared = at == 0 and shorten is _if_standing and _size(kept[0]) <= tokens // 4
            if excess > 0 and not is_spared and (text := shorten(kept[at].text)) != kept[at].text:
                shorter = msgspec.structs.replace(kept[at], text=text)
                excess -= _size(kept[at]) - _size(shorter)
                kept[at], cut = shorter, cut + (shorten is not _unless_idle)
        kept = [each for each in kept if each.text]
    return kept, cut


def _size(saying: Saying) -> int:
    return guess_tokens(saying.text) + 3 if saying.text else 0


def _unless_idle(text: str) -> str:
    is_word = text.isascii() and len(text.split()) == 1 and len(text) < 12
    return "" if is_word or (is_plain_question(text) and not _STANDING.search(text)) else text


def _gist(text: str) -> str:
    first, *rest = sentences(text) or [""]
    standing = [sentence for sentence in rest if _STANDING.search(sentence)]
    return text if len(standing) == len(rest) else " ".join([first, *standing])


def _if_standing(text: str) -> str:
    return text if _STANDING.search(text) else ""
