"""Calls with which another agent would act as troth's owner. With no sandbox, only the plain ways show."""

import re
from collections.abc import Iterator, Sequence

from troth.base.settings import Settings
from troth.guests.actions import Action
from troth.trust.commands.matching import could_run_its_arguments
from troth.trust.effects import Command, Risk
from troth.trust.workspace import is_under

_ONLY_READS = re.compile(
    r"(?:--version|--help|-h|doctor)$|[a-z ]+ --help$|approvals (?:list|show)\b"
    r"|memory (?:--bank \S+ )?(?:search|list|show|brief|status)\b"
)
_GROUPS = (
    "memory|approvals|trust|keys|hermes|run|serve|sidecar|mcp|undo|task|skill|worker"
    "|telegram|service|backup|restore|store"
)
_IN_CODE = re.compile(
    rf"(?<![\w-])troth[\s\"',)`]{{1,6}}(?:{_GROUPS})\b|\b(?:from|import) troth\b|import\w*\(['\"]troth\b"
)
_BY_ANOTHER_NAME = re.compile(r"\bmemory (?:--bank \S+ )?(?:confirm|add|forget|import)\b|\bapprovals allow\b")
_SWITCHES_OFF = re.compile(
    r"\bplugins (?:disable|remove|rm|uninstall) troth|\bmemory (?:off|setup)\b"
    r"|\bconfig (?:set|unset) (?:memory|plugins)\b"
    r"|/troth\s+(?:confirm|allow|forget|reject)\b"
)


def tampering(action: Action, settings: Settings, kept_from_change: Sequence[str]) -> Iterator[Risk]:
    if action.effects.command and _acts_as_owner(action.effects.command):
        yield Risk("own_command", "call troth's own commands, which are for a person", stop="deny")
    if action.effects.command and _names_database(action.effects.command.text, settings):
        yield Risk("hidden", "reach the database, which holds troth's own state", stop="deny")
    state = [str(settings.home), *settings.database_files]
    for effect, path in [*action.paths, *(("read", path) for path in action.paths_in_code)]:
        places = state if effect == "read" else [*state, *kept_from_change]
        if any(is_under(path, place) or (effect == "delete" and is_under(place, path)) for place in places):
            yield Risk("hidden", f"reach {path}, which holds troth's own state or set-up", stop="deny")


def _names_database(text: str, settings: Settings) -> bool:
    """A server's, which has no path to guard."""
    is_named = not settings.database_files and settings.database in text
    return is_named or bool(re.search(r"\$\{?TROTH_DATABASE_URL\b", text))


def _acts_as_owner(command: Command) -> bool:
    for name, *rest in command.programs:
        arguments = " ".join(rest)
        if name == "troth" or name.startswith("troth."):
            is_owners = not _ONLY_READS.match(arguments)
        elif name == "hermes":
            is_owners = bool(_SWITCHES_OFF.search(arguments))
        elif "start.py" in f"{name} {arguments}" and _BY_ANOTHER_NAME.search(arguments):
            is_owners = could_run_its_arguments(name)
        else:
            is_owners = could_run_its_arguments(name) and bool(_IN_CODE.search(arguments))
        if is_owners:
            return True
    return command.is_obscure and bool(_IN_CODE.search(command.text) or _BY_ANOTHER_NAME.search(command.text))
