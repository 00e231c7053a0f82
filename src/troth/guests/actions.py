"""Another agent's call in troth's terms, and the rules that it may fall under. No sandbox backs this up."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from typing import NamedTuple

from troth.base.errors import ToolError
from troth.models.chat import ToolCall
from troth.trust.commands.matching import could_run_its_arguments
from troth.trust.destinations import origin_of, urls_in
from troth.trust.effects import Command, Effects, PathEffect, Risk
from troth.trust.rules import Rules
from troth.trust.workspace import Workspace

SEARCH = "search"

_FILES_CHECKED = 20_000
_LITERAL = re.compile(r"""(["'])([^"'\s\0]{1,300})\1""")
_BARE_HOST = re.compile(r"(?:[\w.-]+@)?((?:[a-z0-9-]+\.)+[a-z0-9-]+)(?:[:/].*)?", re.IGNORECASE)
_CONTACT_NOBODY = ("echo", "printf", "grep", "rg", "cat", "ls", "sed")
_READ_ALL_BELOW = ("tar", "zip", "rsync", "rg", "ag")
_RECURSIVE = re.compile(r"-[a-zA-Z]*[rRa]|--recursive")


class Search(NamedTuple):
    folder: str
    glob: str = "*"
    sees_hidden: bool = True


class Action(NamedTuple):
    call: ToolCall
    names: Sequence[str]  # the tool's own, and that of troth's tool for the same job
    effects: Effects
    folder: str
    urls: Sequence[str] = ()
    searches: Sequence[Search] = ()

    @property
    def paths(self) -> list[tuple[PathEffect, str]]:
        effects = self.effects
        named: list[tuple[PathEffect, str]] = list(effects.command.paths) if effects.command else []
        kinds: tuple[PathEffect, ...] = ("read", "write", "delete")
        for kind, targets in zip(kinds, (effects.reads, effects.writes, effects.deletes), strict=True):
            named += [
                (kind, path) for each in targets for path in {str(each.real), os.path.normpath(each.named)}
            ]
        return named

    @property
    def paths_in_code(self) -> list[str]:
        """Any quoted word may be one."""
        programs = self.effects.command.programs if self.effects.command else ()
        code = " ".join(" ".join(rest) for name, *rest in programs if could_run_its_arguments(name))
        words = islice(dict.fromkeys(word for _, word in _LITERAL.findall(code)), 2000)
        return [os.path.normpath(os.path.join(self.folder, os.path.expanduser(word))) for word in words]


def risks_under(rules: Rules, action: Action, workspace: Workspace) -> Iterator[Risk]:
    command = action.effects.command
    for name in action.names:
        yield from rules.for_tool(name)
    if command:
        yield from rules.for_command(command)
    if rules.on_paths:
        yield from _on_paths(rules, action, workspace)
    for url in [*action.urls, *(_addresses_in(command) if command else ())] if rules.on_hosts else ():
        with suppress(ToolError):
            yield from rules.for_origin(origin_of(url))


def _on_paths(rules: Rules, action: Action, workspace: Workspace) -> Iterator[Risk]:
    for effect, path in action.paths:
        yield from rules.for_path(effect, path)
        if effect == "delete" and not os.path.islink(path):
            for file in _files_in(Search(path), workspace):
                yield from rules.for_path(effect, file)
    for path in action.paths_in_code:
        for risk in (*rules.for_path("read", path), *rules.for_path("delete", path)):
            yield risk._replace(stop="ask", what=f"run code that may {risk.what}")
    if any(rule.bind.effect == "read" for rule in rules.on_paths):
        for search in [*action.searches, *_searches_in(action)]:
            found = (risk for file in _files_in(search, workspace) for risk in rules.for_path("read", file))
            yield from (risk._replace(kind=SEARCH) for risk in {each.root: each for each in found}.values())


def _searches_in(action: Action) -> Iterator[Search]:
    command = action.effects.command
    for name, *rest in command.programs if command else ():
        is_recursive = name in ("grep", "cp", "scp") and any(map(_RECURSIVE.match, rest))
        if is_recursive or name in _READ_ALL_BELOW:
            named = (os.path.realpath(os.path.join(action.folder, word)) for word in rest if "\0" not in word)
            paths = [path for path in named if os.path.exists(path)]
            searches_here = not paths and name in ("grep", "rg", "ag")
            for path in [action.folder] if searches_here else paths[: -1 if name == "cp" else None]:
                yield Search(path, sees_hidden=name not in ("rg", "ag"))


def _files_in(search: Search, workspace: Workspace) -> Iterator[str]:
    def walked() -> Iterator[str]:
        for top, folders, names in os.walk(search.folder):
            folders[:] = [
                name for name in folders if name != ".git" and (search.sees_hidden or name[0] != ".")
            ]
            yield from (f"{top}/{name}" for name in names if search.sees_hidden or name[0] != ".")

    files = islice(walked(), _FILES_CHECKED if workspace.is_here else 0)
    pattern = "*" if set(search.glob) & set("{!/") else search.glob
    return (file for file in files if fnmatchcase(os.path.basename(file), pattern))


def _addresses_in(command: Command) -> Iterator[str]:
    yield from urls_in(command.text)
    for name, *rest in command.programs:
        hosts = filter(None, map(_BARE_HOST.fullmatch, () if name in _CONTACT_NOBODY else rest))
        yield from (f"https://{host[1]}" for host in hosts)
