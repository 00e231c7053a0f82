"""JSON values one at a time, so that a large export never sits in memory whole."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

from troth.memory.formats.entry import Problem

RECORD_CHARS = 64_000_000
_CHUNK = 1 << 20
_TOO_LONG = f"It is longer than the limit of {RECORD_CHARS:,} characters."
_BLANK = re.compile(r"\s*")
_DECODER = json.JSONDecoder(strict=False)  # a raw tab inside a string is harmless


class Value(NamedTuple):
    where: str
    value: Any


def whole(text: str, where: str) -> Value | Problem:
    if len(text) > RECORD_CHARS:
        return Problem(where, f"{_TOO_LONG} Split it.")
    try:
        return Value(where, _DECODER.decode(text))
    except (ValueError, RecursionError) as error:
        is_placed = isinstance(error, json.JSONDecodeError) and "\n" in text
        return Problem(where, f"It is not valid JSON ({error if is_placed else _cause(error)}). Repair it.")


def lines(stream: TextIO, name: str) -> Iterator[Value | Problem]:
    for number, line in enumerate(iter(lambda: stream.readline(RECORD_CHARS + 1), ""), 1):
        where = f"{name}, line {number}"
        if len(line) > RECORD_CHARS:
            while line and not line.endswith("\n"):
                line = stream.readline(_CHUNK)
            yield Problem(where, f"{_TOO_LONG} Split it.")
        elif line := line.strip().strip("\ufeff\x1a"):  # files that were joined keep their marks
            yield whole(line.removesuffix(","), where)


def elements(stream: TextIO, name: str) -> Iterator[Value | Problem]:
    """An array's elements. After a syntax error nothing tells where the next one starts."""
    window = _Window(stream)
    if not window.take("["):
        yield Problem(name, "It is not a JSON array. Export it again.")
        return
    number = 0
    while not window.take("]"):
        number += 1
        where = f"{name}, record {number}"
        try:
            value = window.value()
        except (ValueError, RecursionError) as error:
            cause = _TOO_LONG if window.is_full else f"It is not valid JSON ({_cause(error)})."
            yield Problem(where, f"{cause} The rest of the file was not read. Repair it, or export it again.")
            return
        yield Value(where, value)
        window.take(",")
    if window.peek() not in ("", "\x1a"):
        yield Problem(f"{name}, after record {number}", "Text follows the array. Give it a file of its own.")


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return error.msg.removesuffix(" at").removesuffix(" starting")
    return "nested too deeply" if isinstance(error, RecursionError) else "a number is too long"


class _Window:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._text = ""
        self._at = 0

    @property
    def is_full(self) -> bool:
        return len(self._text) - self._at > RECORD_CHARS

    def peek(self) -> str:
        while True:
            blank = _BLANK.match(self._text, self._at)
            self._at = blank.end() if blank else self._at
            if self._at < len(self._text) or not self._grow():
                return self._text[self._at : self._at + 1]

    def take(self, character: str) -> bool:
        found = self.peek() == character
        self._at += found
        return found

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, self._at = _DECODER.raw_decode(self._text, self._at)
                return value
            except json.JSONDecodeError:  # or only cut off by the window's end
                if self.is_full or not self._grow():
                    raise

    def _grow(self) -> bool:
        held = len(self._text) - self._at
        more = self._stream.read(min(max(held, _CHUNK), RECORD_CHARS + 1 - held))
        self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)
