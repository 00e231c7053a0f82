"""Hermes' config.yaml, of which only the sections that change are written again."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.util import load_yaml_guess_indent

from troth.base.errors import UsageError
from troth.base.text import one_line

_SECTIONS = ("memory", "plugins")


class ConfigFile:
    def __init__(self, text: str, path: Path) -> None:
        self._text, self._yaml = text, YAML()
        self._yaml.preserve_quotes, self._yaml.width = True, 10**6
        try:
            loaded, (_, indent, offset) = self._yaml.load(text), load_yaml_guess_indent(text)
        except (YAMLError, RecursionError) as error:
            raise UsageError(
                f"{path} is not valid YAML: {one_line(str(error), 300)}. Correct it first."
            ) from error
        self._yaml.indent(mapping=2, sequence=max(indent or 2, (offset or 0) + 2), offset=offset or 0)
        self._all: Any = {} if loaded is None else loaded
        if not (
            isinstance(self._all, dict)
            and all(isinstance(self._all.get(name), dict | None) for name in _SECTIONS)
            and all(isinstance(self.get("plugins", name), list | None) for name in ("enabled", "disabled"))
        ):
            raise UsageError(f"In {path}, memory and plugins must be mappings, and plugins.enabled a list.")
        self._starts = {key: place[0] for key, place in (loaded.lc.data or {}).items()} if loaded else {}

    def get(self, section: str, key: str) -> Any:
        return (self._all.get(section) or {}).get(key)

    def set(self, section: str, key: str, value: object) -> None:
        if self._all.get(section) is None:
            self._all[section] = {}
        self._all[section][key] = value

    def text(self) -> str:
        line_end = "\r\n" if "\r\n" in self._text else "\n"
        lines = self._text.replace("\r\n", "\n").removesuffix("\n").split("\n") if self._text else []
        size = len(lines)
        changed = (name for name in _SECTIONS if name in self._all)
        for name in sorted(changed, key=lambda name: -self._starts.get(name, size)):
            start = self._starts.get(name, size)
            end = min((at for at in self._starts.values() if at > start), default=size)
            new = _without_remarks_at_end(self._dumped({name: self._all[name]}).split("\n"))
            lines[start : start + len(_without_remarks_at_end(lines[start:end]))] = new
        spliced = line_end.join([*lines, ""])
        try:
            is_faithful = self._yaml.load(spliced) == self._all
        except YAMLError:  # as with anchors, or a file in flow style
            is_faithful = False
        return spliced if is_faithful else self._dumped(self._all)

    def _dumped(self, value: object) -> str:
        self._yaml.dump(value, text := io.StringIO())
        return text.getvalue()


def _without_remarks_at_end(lines: list[str]) -> list[str]:
    while lines and lines[-1].strip()[:1] in ("", "#"):
        lines = lines[:-1]
    return lines
