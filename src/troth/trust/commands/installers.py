"""Recognising commands that install packages."""

import re

from troth.trust.effects import Command

_INSTALLS = re.compile(
    r"(?:uv )?pip (?:-\S+ )*(?:install|download)|(?:uv|poetry) (?:add|sync|lock|install)|go (?:get|mod"
    r"|install)"
    r"|(?:npm|pnpm|yarn) (?:ci|install|i|add|update)|cargo (?:add|fetch|build)|(?:bundle|gem|conda) install"
)
_GOES_WITH_THAT = re.compile(
    r"cd|echo|head|tail|venv|uv venv|python -m (?:pip|venv)|(?:\.|source) \S*/bin/activate"
)


def installs(command: Command) -> bool:
    return any(_starts_with(_INSTALLS, program) for program in command.programs)


def only_installs(command: Command) -> bool:
    others = (program for program in command.programs if not _starts_with(_INSTALLS, program))
    return not command.is_obscure and all(_starts_with(_GOES_WITH_THAT, program) for program in others)


def _starts_with(pattern: re.Pattern[str], program: tuple[str, ...]) -> bool:
    found = pattern.match(line := " ".join(program) + " ")
    return found is not None and line[found.end()] == " "
