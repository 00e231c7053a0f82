"""JSON Lines and JSON files. Each record's shape says which program wrote it."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from troth.memory.formats import chatgpt, claude, json_stream, mem0
from troth.memory.formats.entry import Exported, Problem, Read
from troth.memory.formats.json_stream import Value
from troth.memory.formats.records import NO_TEXT, Records
from troth.memory.formats.text import open_text

LINE_SUFFIXES = (".jsonl", ".ndjson")
_WRAPPERS = ("results", "memories", "conversations", "messages")


def read(path: Path, name: str, dayfirst: bool | None) -> Iterator[Read]:
    with open_text(path) as stream:
        values = _values(stream, name, path.suffix.lower() in LINE_SUFFIXES)
        yield from read_values(values, Records(path, dayfirst))


def read_values(values: Iterable[Value | Problem], records: Records) -> Iterator[Read]:
    for found in values:
        if isinstance(found, Problem):
            yield found
            continue
        where, record = found
        if not isinstance(record, dict):
            yield Problem(where, NO_TEXT)
        elif "troth" in record:
            yield Exported(where, record)
        elif "mapping" in record:
            yield from chatgpt.read(record, where)
        elif "chat_messages" in record:
            yield from claude.read(record, where)
        elif mem0.recognises(record):
            yield from mem0.read(record, where, records)
        else:
            yield records.entry(record, where)


def _values(stream: TextIO, name: str, named_as_lines: bool) -> Iterator[Value | Problem]:
    start = stream.read(1 << 16)
    stream.seek(0)
    if re.match(r"\s*\[\s*\{" if named_as_lines else r"\s*\[", start):
        yield from json_stream.elements(stream, name)
    elif named_as_lines or re.match(r"\s*\{.*\},?[ \t]*\n\s*\{", start):
        yield from json_stream.lines(stream, name)
    else:
        found = json_stream.whole(stream.read(json_stream.RECORD_CHARS + 1), name)
        yield from [found] if isinstance(found, Problem) else _unwrapped(found)


def _unwrapped(found: Value) -> Iterator[Value]:
    document = found.value
    if isinstance(document, dict) and "troth" not in document:
        for wrapper in _WRAPPERS:
            if isinstance(document.get(wrapper), list):
                for number, record in enumerate(mem0.with_categories(document[wrapper], document), 1):
                    yield Value(f"{found.where}, record {number}", record)
                return
    yield found
