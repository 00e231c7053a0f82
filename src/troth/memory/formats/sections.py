"""Cutting a note into sections, and long sections into pieces."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from troth.base.text import one_line
from troth.memory.formats.markdown import Block

PIECE_CHARS = 1_200
_HEADING_CHARS = 100


class Section(NamedTuple):
    headings: tuple[str, ...]  # outermost first
    heading_start: int
    start: int
    end: int


def sections(text: str, blocks: list[Block]) -> Iterator[Section]:
    trail: dict[int, str] = {}
    heading_start = start = 0
    for block in blocks:
        if block.heading_level:
            yield Section(tuple(trail.values()), heading_start, start, block.start)
            trail = {level: heading for level, heading in trail.items() if level < block.heading_level}
            trail[block.heading_level] = one_line(block.heading, _HEADING_CHARS)
            heading_start = block.start
            # A paragraph above a rule counts as a heading. What the path cuts off stays in the text.
            start = block.start if len(block.heading) > _HEADING_CHARS else block.end
    yield Section(tuple(trail.values()), heading_start, start, len(text))


def boundaries(blocks: list[Block]) -> list[int]:
    return [block.start for block in blocks if block.depth == 0 or block.type == "list_item_open"]


def pieces(text: str, section: Section, starts: list[int]) -> Iterator[tuple[int, int]]:
    start = section.start
    while start < section.end:
        end = section.end if section.end - start <= PIECE_CHARS else _cut(text, start, starts)
        if text[start:end].replace("-", "").strip():  # a rule alone says nothing
            yield start, end
        start = end


def _cut(text: str, start: int, starts: list[int]) -> int:
    limit = start + PIECE_CHARS
    index = bisect_right(starts, limit) - 1
    if index >= 0 and starts[index] > start and text[start : starts[index]].strip():
        return starts[index]
    for gap in ("\n", ". ", "。", " "):
        if (found := text.rfind(gap, start + PIECE_CHARS // 2, limit)) >= 0:
            return found + len(gap)
    return limit
