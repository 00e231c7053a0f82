"""The part of a rule that the gate enforces, such as "deny write:*.lock"."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from troth.base.errors import UsageError
from troth.base.text import one_line

EFFECTS = ("read", "write", "delete", "shell", "net", "tool")
Action = Literal["deny", "ask"]

_LONGEST_GLOB = 500


class Bind(NamedTuple):
    action: Action
    effect: str
    glob: str

    def __str__(self) -> str:
        return f"{self.action} {self.effect}:{self.glob}"


def binds_column(deny: Iterable[str], ask: Iterable[str]) -> str:
    """From values of the form EFFECT:GLOB."""
    binds = [*(_checked("deny", each) for each in deny), *(_checked("ask", each) for each in ask)]
    return "\n".join(dict.fromkeys(map(str, binds)))


def binds_in(column: str) -> list[Bind]:
    lines = (line.split(" ", 1) for line in column.split("\n") if line)
    return [Bind("deny" if action == "deny" else "ask", *rest.split(":", 1)) for action, rest in lines]


def with_action(column: str, action: Action) -> tuple[str, ...]:
    return tuple(f"{bind.effect}:{bind.glob}" for bind in binds_in(column) if bind.action == action)


def merged(*columns: str) -> str:
    return "\n".join(dict.fromkeys(line for column in columns for line in column.split("\n") if line))


def _checked(action: Action, given: str) -> Bind:
    effect, _, glob = (part.strip() for part in given.partition(":"))
    if effect not in EFFECTS or not glob:
        raise UsageError(
            f"{one_line(given, 60)!r} is not EFFECT:GLOB, such as write:*.lock or 'shell:git push'. "
            f"The effects are {', '.join(EFFECTS)}."
        )
    if len(glob) > _LONGEST_GLOB or not glob.isprintable():
        raise UsageError(f"A rule's glob must be one line of at most {_LONGEST_GLOB} characters.")
    return Bind(action, effect, glob)
