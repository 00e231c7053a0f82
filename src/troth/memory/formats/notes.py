"""A Markdown or plain-text note, with Obsidian's front matter, tags and links."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import unquote

import regex

from troth.base.errors import UsageError
from troth.base.limits import MIB
from troth.base.text import one_line, well_formed
from troth.memory.formats.dates import date_in_name, parse_date
from troth.memory.formats.entry import Entry, Finished, Problem, Read
from troth.memory.formats.markdown import Block, blocks, split_front_matter
from troth.memory.formats.records import digest, distinct, document_of
from troth.memory.formats.sections import boundaries, pieces, sections
from troth.memory.formats.text import read_text

NOTE_BYTES = 8 * MIB
SUFFIXES = (".md", ".markdown", ".txt")

_TAG = regex.compile(r"(?<!\S)#(?![\d/-]+(?![\w/-]))([\w/-]+)")
_LINK = regex.compile(r"\[\[([^\[\]\n|#^]*+)[^\[\]\n]*+\]\]|\]\(<?([^()\s:#]+\.md)[#>)]")
_LINK_CHARS = 300
_FRONT_MATTER_CHARS = 20_000
_ATTACHMENT = regex.compile(
    r"\.(png|jpe?g|gif|svg|webp|bmp|avif|pdf|mp[34]|m4a|wav|ogg|mov|webm|canvas|base)$"
)
_CODE_SPAN = regex.compile(r"(?<!`)(`{1,3})(?!`)[^\n]{1,500}?(?<!`)\1(?!`)")

_Properties = dict[str, list[str]]


def read(path: Path, name: str, dayfirst: bool | None) -> Iterator[Read]:
    front_matter, body = split_front_matter(read_text(path, NOTE_BYTES))
    properties: _Properties = {}
    at = None
    try:
        properties = _properties(front_matter)
        at = parse_date(next(iter(_values(properties, "date", "created")), None), dayfirst)
    except UsageError as error:
        yield Problem(f"{name}, front matter", str(error))
    at = at or date_in_name(path.stem, dayfirst) or datetime.fromtimestamp(path.stat().st_mtime, UTC)
    yield from _entries(path, name, body, properties, at)
    yield Finished(document_of(path))


def _entries(path: Path, name: str, body: str, properties: _Properties, at: datetime) -> Iterator[Entry]:
    document, stem = document_of(path), well_formed(path.stem)
    title = one_line(" ".join(_values(properties, "title")) or stem, 200)
    aliases = _values(properties, "aliases", "alias")
    names = distinct(_folded(name) for name in (stem, *aliases))
    tags = [
        t.lstrip("#") for value in _values(properties, "tags", "tag") for t in regex.split(r"[,\s]+", value)
    ]
    written = "\n".join(value for values in properties.values() for value in values)
    note_links = _links(written, 0, len(written))

    found = blocks(body)
    prose, starts = _without_code(body, found), boundaries(found)
    cut = [(section, list(pieces(body, section, starts))) for section in sections(body, found)]
    if not any(spans for _, spans in cut):  # only headings, which are then all that the note says
        cut = [(section, [(section.end, section.end)]) for section, _ in cut if section.headings]
    seen: Counter[tuple[str, ...]] = Counter()
    for section, spans in cut:
        seen[section.headings] += 1
        trail = [
            title,
            *(heading for heading in section.headings if heading and _folded(heading) != _folded(title)),
        ]
        ref = f"{name}#{section.headings[-1]}" if section.headings else name
        heading_tags = _TAG.findall(" ".join(section.headings))
        for number, (start, end) in enumerate(spans):
            first = section.heading_start if number == 0 else start
            yield Entry(
                document=document,
                key=digest(section.headings, seen[section.headings], number),
                where=ref,
                text=f"{' > '.join(trail)}\n{body[start:end].strip()}".strip(),
                kind="note",
                at=at,
                ref=ref,
                tags=distinct([*tags, *heading_tags, *_TAG.findall(prose, start, end)]),
                names=names,
                links=distinct([*note_links, *_links(prose, first, end)]),
            )


def _properties(front_matter: str) -> _Properties:
    if not front_matter.strip():
        return {}
    if len(front_matter) > _FRONT_MATTER_CHARS:
        raise UsageError(f"It has over {_FRONT_MATTER_CHARS:,} characters, so only the note's text was read.")
    import yaml

    try:
        loaded = yaml.load(front_matter, yaml.BaseLoader)  # only strings, so that the tag `no` stays "no"
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        cause = getattr(error, "problem", None) or "unreadable"
        raise UsageError(f"It is not valid YAML ({cause}), so only the note's text was read.") from error
    properties = {}
    for key, value in loaded.items() if isinstance(loaded, dict) else ():
        if isinstance(value, str) and key.lower() in ("alias", "aliases"):
            value = value.split(",")
        values = distinct(v for v in (value if isinstance(value, list) else [value]) if isinstance(v, str))
        properties[key.lower()] = [
            well_formed(v).strip() for v in values if v.strip() not in ("", "~", "null")
        ]
    return properties


def _values(properties: _Properties, *keys: str) -> list[str]:
    return [value for key in keys for value in properties.get(key, [])]


def _without_code(body: str, found: list[Block]) -> str:
    """Blanks out code, where #include is no tag, and keeps every offset."""
    parts, done = [], 0
    for block in found:
        if block.type in ("fence", "code_block"):
            parts += [body[done : block.start], "\n" * (block.end - block.start)]
            done = block.end
    return _CODE_SPAN.sub(lambda span: "`" * len(span[0]), "".join(parts) + body[done:])


def _links(prose: str, start: int, end: int) -> list[str]:
    """A link counts for the piece where it starts, and names a whole note."""
    found = _LINK.finditer(prose, start, end + _LINK_CHARS)
    targets = (_folded(link[1] or unquote(link[2] or "")) for link in found if link.start() < end)
    names = (target.rstrip("\\").rpartition("/")[2].removesuffix(".md") for target in targets)
    return [name for name in names if not _ATTACHMENT.search(name)]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip().casefold())  # macOS may keep a file's accents apart
