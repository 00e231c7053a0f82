"""A Markdown text's front matter and blocks."""

import re
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n((?:.*\n)*?)(?:---|\.\.\.)[ \t]*(?:\n|\Z)")
_STARTS_WITH_A_KEY = re.compile(r"(?:[ \t]*(?:#.*)?\n)*[ \t]*[\w\"'][^:\n]{0,40}:\s|\s*\Z")


class Block(NamedTuple):
    type: str  # markdown-it's name, such as "heading_open" or "fence"
    depth: int  # 0 outside lists and quotations
    start: int
    end: int
    heading_level: int = 0
    heading: str = ""


def split_front_matter(text: str) -> tuple[str, str]:
    found = _FRONT_MATTER.match(text)
    if found and _STARTS_WITH_A_KEY.match(found[1]):  # otherwise it is prose between two rules
        return found[1], text[found.end() :]
    return "", text


def blocks(text: str) -> list[Block]:
    """In order, each before the blocks inside it, with offsets into `text`."""
    offsets = [0, *(found.end() for found in re.finditer("\n", text)), len(text)]
    tokens: list[Token] = _parser().parse(text.replace("\xa0", " "))  # pasted text has them after # and -
    found = []
    for index, token in enumerate(tokens):
        if token.map and token.type != "inline":
            block = Block(token.type, token.level, offsets[token.map[0]], offsets[token.map[1]])
            if token.type == "heading_open" and token.level == 0:
                block = block._replace(heading_level=int(token.tag[1]), heading=tokens[index + 1].content)
            found.append(block)
    return found


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"maxNesting": 100}).disable("inline")
