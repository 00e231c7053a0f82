"""An item as the index holds it: its terms, and a fixed-width entry that recall keeps in memory."""

import re
import struct
import zlib
from enum import IntFlag

from troth.memory.checks import ASSISTANTS, USERS, topic_tags
from troth.memory.terms import index_terms
from troth.store.items import ItemRow

SIGN_BYTES = 48
VECTOR_HEAD = 4 + SIGN_BYTES  # the embedder's id and the signs of the text's vector, which end the entry too

_FIXED = struct.Struct("<IIIdHH")  # item, thread, speaker, at, words, traits
_CHARS_JUDGED = 4_000
# So that "Where do I live?" finds "I moved to Graz" with no embedder.
_TOPIC_WORDS = {
    "home": "live home city",
    "employer": "work employer job",
    "job": "work job",
    "name": "name call",
}


class Trait(IntFlag):
    TURN = 1
    ASKS = 2
    ENDS_ASKING = 4
    TELLS_TIME = 8
    HAS_NAME = 16
    RECOUNTS = 32


_TRAITS = {
    Trait.ASKS: re.compile("[?？]"),
    Trait.ENDS_ASKING: re.compile(r"[?？]\s*\Z"),
    Trait.TELLS_TIME: re.compile(
        r"\b(?:yesterday|today|tonight|tomorrow|ago|last|next|recently|since|week(?:end)?s?|months?|years?"
        r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february|march|april|(?-i:May)|june|july|august"
        r"|september|october|november|december|(?:19|20)\d\d|\d\d?(?:st|nd|rd|th))\b",
        re.IGNORECASE,
    ),
    # A capital inside a sentence, other than in a greeting such as "Hey Ana!" or "Well done, Ana."
    Trait.HAS_NAME: re.compile(
        r'(?<=[a-z] )(?<!Hey )(?<!Hi )(?<!Thanks )(?<!Wow )(?<!Congrats )(?<!Yeah )[A-Z][A-Za-z]|["“][A-Z]'
    ),
    Trait.RECOUNTS: re.compile(
        r"\b(?:i|we)(?:['’](?:ve|m))?(?: \w+){0,2}? (?:\w+ed|went|got|had|took|made|saw|met|bought"
        r"|found|won|did|been)\b",
        re.IGNORECASE,
    ),
}


def speaker_id(speaker: str | None) -> int:
    if speaker is None:
        return 0
    name = speaker.casefold()
    return zlib.crc32(("user" if name in USERS else "assistant" if name in ASSISTANTS else name).encode()) | 1


def index_entry(row: ItemRow, vectors: bytes | None = None) -> tuple[int, bytes, str]:
    terms = index_terms(row.text)
    topic = _TOPIC_WORDS.get((row.slot or "").rpartition("|")[2], "")
    labels = index_terms(" ".join([topic, *topic_tags(row.tags)])) if topic or row.tags else []
    return row.number, entry_of(row, vectors), f" {' '.join(terms + labels)} "


def entry_of(row: ItemRow, vectors: bytes | None) -> bytes:
    text = row.text[:_CHARS_JUDGED]
    traits = sum(trait.value for trait, pattern in _TRAITS.items() if pattern.search(text))
    traits += Trait.TURN.value * (row.kind == "episode")
    words = min(row.text.count(" ") + 1, 65_535)
    head = vectors[:VECTOR_HEAD] if vectors and len(vectors) > VECTOR_HEAD else bytes(VECTOR_HEAD)
    return (
        _FIXED.pack(row.number, row.thread or row.number, speaker_id(row.speaker), row.at, words, traits)
        + head
    )
