"""Matching a call against the rules that the user confirmed."""

import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase, translate
from typing import NamedTuple

from troth.base.text import one_line
from troth.memory.binds import Bind, binds_in
from troth.store.items import ItemRow
from troth.trust.commands.matching import CommandPattern
from troth.trust.destinations import Origin
from troth.trust.effects import Command, PathEffect, Risk
from troth.trust.workspace import Workspace

_GLOB_PART = re.compile(r"\*\*/|\*+|\?|\[[^\]/]+\]|\{[^{}/]*,[^{}/]*\}|.", re.DOTALL)
_COVERS = {"read": ("read",), "write": ("write",), "delete": ("delete", "write")}


class Rule(NamedTuple):
    id: str
    text: str
    bind: Bind

    def risk(self, what: str, root: str = "", is_sure: bool = True) -> Risk:
        stop = self.bind.action if is_sure else "ask"
        cause = "against" if stop == "deny" else "which falls under" if is_sure else "which may fall under"
        return Risk(
            f"rule {self.id}",
            f'{what}, {cause} the rule "{self.text}"',
            stop=stop,
            opens=f"rule {self.bind}",
            root=root,
        )


class Rules:
    def __init__(self, rows: Iterable[ItemRow], workspace: Workspace) -> None:
        self._workspace = workspace
        # What the user said in this session but has not confirmed yet may have been misread, so it only asks.
        self.all = tuple(
            Rule(
                row.id,
                one_line(row.text, 120),
                bind if row.status == "confirmed" else bind._replace(action="ask"),
            )
            for row in rows
            for bind in binds_in(row.binds)
        )
        on_paths = [rule for rule in self.all if rule.bind.effect in _COVERS]
        self._paths = [(rule, self._path_pattern(rule.bind.glob)) for rule in on_paths]
        self._commands = [(rule, CommandPattern(rule.bind.glob)) for rule in self._on("shell")]
        self.on_paths = on_paths
        self.on_hosts, self._on_tools = self._on("net"), self._on("tool")

    def for_path(self, effect: PathEffect, path: str) -> Iterator[Risk]:
        for rule, pattern in self._paths:
            if rule.bind.effect in _COVERS[effect] and (match := pattern.match(path)):
                verb = "change" if effect == "write" else effect
                yield rule.risk(f"{verb} {self._workspace.show(path)}", root=match[0])

    def standing_on(self, paths: list[str]) -> Iterator[str]:
        """A rule about deleting needs no mount: it is enforced by putting the file back."""
        for rule, pattern in self._paths:
            matches = filter(None, map(pattern.match, paths if rule.bind.effect != "delete" else ()))
            yield from (match.string for match in matches if match.end() == match.endpos)

    def for_command(self, command: Command) -> Iterator[Risk]:
        for rule, pattern in self._commands:
            if (fit := pattern.fit(command)) != "no":
                yield rule.risk(f"run {one_line(command.text, 200)}", is_sure=fit == "yes")

    def for_origin(self, origin: Origin) -> Iterator[Risk]:
        for rule in self.on_hosts:
            if origin.fits(rule.bind.glob, with_subdomains=True):
                yield rule.risk(f"contact {origin}")

    def for_tool(self, name: str) -> Iterator[Risk]:
        for rule in self._on_tools:
            # There are three ways to start a command, and a rule about `shell` means them all.
            names = [name, "shell"] if name in ("start_command", "shell_outside") else [name]
            if any(fnmatchcase(each, rule.bind.glob) for each in names):
                yield rule.risk(f"use {name}")

    def plain_paths(self) -> list[str]:
        """Those that rules name without a wildcard. They are guarded even where no scan reaches."""
        globs = (_without_tail(rule.bind.glob) for rule in self.on_paths)
        plain = [os.path.expanduser(glob) for glob in globs if not set(glob) & set("*?")]
        return [
            os.path.realpath(os.path.join(top, glob)) for glob in plain for top in self._workspace.folders
        ]

    def banned_programs(self) -> list[str]:
        patterns = (pattern for rule, pattern in self._commands if rule.bind.action == "deny")
        return [pattern.whole_program for pattern in patterns if pattern.whole_program]

    def _on(self, effect: str) -> list[Rule]:
        return [rule for rule in self.all if rule.bind.effect == effect]

    def _path_pattern(self, glob: str) -> re.Pattern[str]:
        """It matches the start of a path: a rule about a folder is about all that is in it."""
        plain = os.path.expanduser(_without_tail(glob))
        fixed, wild = re.split(r"(?:^|/)(?=[^/]*[*?\[{])|$", plain, maxsplit=1)
        fixed = fixed or "/" * plain.startswith("/")
        choices = []
        for top in self._workspace.folders:
            named = os.path.normpath(os.path.join(top, fixed))
            for start in dict.fromkeys([named, os.path.realpath(named)]):
                choices.append(re.escape(start.rstrip("/")) + (f"/{_as_regex(wild)}" if wild else ""))
            if plain and "/" not in glob.rstrip("/"):
                choices.append(f"{re.escape(top.rstrip('/'))}/(?:[^/]+/)*?{_as_regex(plain)}")
        return re.compile(f"(?:{'|'.join(choices)})(?=/|$)", re.IGNORECASE | re.DOTALL)


def _without_tail(glob: str) -> str:
    return re.sub(r"(?:(?:^|/)\*{1,2})*/?$", "", glob, count=1) or "/" * glob.startswith("/")


def _as_regex(glob: str) -> str:
    def piece(part: str) -> str:
        if part == "**/":
            return "(?:[^/]+/)*?"
        if part[0] in "*?":
            return {"*": "[^/]*", "?": "[^/]"}.get(part, ".*")
        if part[0] == "{" and len(part) > 1:
            return f"(?:{'|'.join(map(_as_regex, part[1:-1].split(',')))})"
        if part[0] == "[" and len(part) > 1:  # a set, or a name such as app/[id]
            return f"(?:{translate(part)[:-2]}|{re.escape(part)})"
        return re.escape(part)

    return "".join(map(piece, _GLOB_PART.findall(glob)))
