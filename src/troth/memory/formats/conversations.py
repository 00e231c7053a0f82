"""What ChatGPT's and Claude's conversations have in common."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from troth.base.errors import UsageError
from troth.base.text import one_line, well_formed
from troth.memory.formats.dates import parse_date
from troth.memory.formats.entry import Entry, Problem, Read


class Turn(NamedTuple):
    id: str
    speaker: str
    text: str
    at: object


def branch(parents: Mapping[str, str | None], leaf: str | None) -> list[str]:
    """The ids from the root to `leaf`. Edited and regenerated messages lie on other branches."""
    path: dict[str, None] = {}
    while leaf is not None and leaf in parents and leaf not in path:
        path[leaf] = None
        leaf = parents[leaf]
    return list(reversed(path))


def episodes(program: str, chat: str, title: str | None, turns: Iterable[Turn], where: str) -> Iterator[Read]:
    for number, turn in enumerate((turn for turn in turns if turn.text), 1):
        place = f"{where}, message {number}"
        try:
            at = parse_date(turn.at or None)
        except UsageError as error:
            yield Problem(place, str(error))
            continue
        yield Entry(
            document=program,
            key=well_formed(f"{chat}/{turn.id}"),
            where=place,
            text=turn.text,
            kind="episode",
            at=at,
            session=well_formed(f"{program}-{chat}"),
            speaker=turn.speaker,
            ref=well_formed(f"{one_line(title or 'Untitled', 120)}#{number}"),
        )


def misshapen(program: str, error: Exception, where: str) -> Problem:
    cause = well_formed(one_line(str(error), 200))
    return Problem(where, f"It is not a conversation as {program} exports them ({cause}). Export it again.")
