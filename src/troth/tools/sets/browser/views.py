"""What one result shows of a page: a part, the lines with some words, or what has changed."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator

from troth.base.errors import ToolError
from troth.base.text import one_line, plural
from troth.tools.sets.browser import limits
from troth.tools.sets.browser.controls import Control, Line

_AROUND_A_MATCH = 200
_HEADINGS_LISTED = 12
_GONE_SHOWN = 5


def parts_of(lines: list[Line], size: int) -> list[list[Line]]:
    """A table that goes on in the next part has its header there again."""
    parts: list[list[Line]] = [[]]
    used = 0
    for line in (piece for whole in lines for piece in _fitted(whole, size)):
        if parts[-1] and used + _bytes(line) > size:
            parts.append([line.header] if line.header and _bytes(line.header) < size // 4 else [])
            used = sum(map(_bytes, parts[-1]))
        parts[-1].append(line)
        used += _bytes(line)
    return parts


def show_part(parts: list[list[Line]], number: int, arguments: str = "") -> str:
    if not 1 <= number <= len(parts):
        raise ToolError(f"The page has {plural(len(parts), 'part')}. Give a part from 1 to {len(parts)}.")
    text = "\n".join(line.brief for line in parts[number - 1] if line.brief) or "The page shows nothing."
    if len(parts) == 1:
        return text
    way_on = f" browser_read(part={number + 1}{arguments}) goes on; browser_find searches all."
    way_on *= number < len(parts)
    return f"{text}\n(Part {number} of {len(parts)}.{way_on}{_contents(parts) if number == 1 else ''})"


def without_prose(lines: list[Line]) -> list[Line]:
    """Headings and controls. A field or a button keeps the start of the words around it."""
    kept = []
    for line in lines:
        if line.heading:
            kept.append(line)
        elif any(control.role != "link" for control in line.controls):
            kept.append(Line([one_line(each, 40) if isinstance(each, str) else each for each in line.pieces]))
        elif line.controls:
            kept.append(Line([*line.controls]))
    return kept


def part_in_view(parts: list[list[Line]]) -> int:
    """The one with the line that is at the top of the window."""
    tops = ((line.top, number) for number, part in enumerate(parts, 1) for line in part)
    return min(((abs(top), number) for top, number in tops if top is not None), default=(0, 1))[1]


def show_matches(parts: list[list[Line]], sought: str, size: int) -> str:
    phrase = " ".join(sought.casefold().split())
    placed = [(number, line, _searched(line)) for number, part in enumerate(parts, 1) for line in part]
    found = [(number, line) for number, line, text in placed if phrase in text]
    found = found or [(number, line) for number, line, text in placed if all(map(text.count, phrase.split()))]
    if not found:
        return f'Nothing on the page has "{one_line(sought, 80)}". Try fewer words.'
    # On a long page, the section or the link of that name is likelier to be meant than a mention.
    best = sorted(found, key=lambda each: not _is_named(each[1], phrase))[: limits.MATCHES_SHOWN]
    shown, header, is_long = [], None, len(parts) > 1
    for number, line in best:
        is_new_table = line.header and line.header is not header
        above = f"{one_line(line.header.text, 400)}\n" if line.header and is_new_table else ""
        shown.append(above + _excerpt(line, phrase) + f" (part {number})" * is_long)
        header = line.header or line
    shown = list(_within(shown, size))
    more = len(found) - len(shown)
    return "\n".join([*shown, *[f"({plural(more, 'more line')}. Add words to narrow it.)"] * (more > 0)])


def difference(before: list[Line], after: list[Line]) -> tuple[list[Line], list[Line]]:
    """The lines that are new, and those that are gone. Where only the order changed, the moved ones."""
    new, gone = _missing_from(before, after), _missing_from(after, before)
    if new or gone:
        return new, gone
    return [now for then, now in zip(before, after, strict=True) if then.text != now.text], []


def show_changes(new: list[Line], gone: list[Line], size: int) -> str:
    texts, header = [], None
    for line in new:
        texts += [line.header.text] if line.header and line.header is not header else []
        texts.append(line.text)
        header = line.header or line
    shown = list(_within(texts, size))
    if more := len(texts) - len(shown):
        shown.append(f"({plural(more, 'more line')}. browser_read shows the page.)")
    # A line that is still there in another form, such as a field that was filled, is not gone.
    kept = {control.ref for line in new for control in line.controls}
    gone = [line for line in gone if kept.isdisjoint(control.ref for control in line.controls)]
    lost = [one_line(line.words, 80) for line in gone[:_GONE_SHOWN]]
    lost += [f"({plural(len(gone) - len(lost), 'more line')})"] * (len(gone) > len(lost))
    return "\n".join([*["Now shows:"] * bool(shown), *shown, *["No longer shows:"] * bool(lost), *lost])


def without_digits(line: Line) -> str:
    return re.sub(r"\d+", "0", line.text)


def _missing_from(these: list[Line], lines: list[Line]) -> list[Line]:
    counts, missing = Counter(line.text for line in these), []
    for line in lines:
        counts[line.text] -= 1
        missing += [line] * (counts[line.text] < 0)
    return missing


def _bytes(line: Line) -> int:
    return len(line.brief.encode()) + 1


def _fitted(line: Line, size: int) -> Iterator[Line]:
    """A line too long for one part is cut, though never inside a control."""
    if _bytes(line) <= size:
        yield line
        return
    current, used = Line(top=line.top, heading=line.heading), 0
    for whole in line.pieces:
        pieces: Iterable[str | Control] = (
            textwrap.wrap(whole, size // 8) if isinstance(whole, str) else [whole]
        )
        for piece in pieces:
            if current.pieces and used + len(str(piece).encode()) > size // 2:
                yield current
                current, used = Line(), 0
            current.pieces.append(piece)
            used += len(str(piece).encode()) + 1
    yield current


def _contents(parts: list[list[Line]]) -> str:
    firsts = (
        (number, next((each.heading for each in part if each.heading), ""))
        for number, part in enumerate(parts, 1)
    )
    entries = [f"{number} {one_line(heading, 32)}" for number, heading in firsts if heading and number > 1]
    step = -(-len(entries) // _HEADINGS_LISTED)
    return f" Parts: {'; '.join(entries[::step])}" if entries else ""


def _searched(line: Line) -> str:
    options = (option for control in line.controls for option in control.options)
    return "\n".join([line.words, line.text, line.brief, *options]).casefold()


def _is_named(line: Line, phrase: str) -> bool:
    return phrase in line.heading.casefold() or any(each.name.casefold() == phrase for each in line.controls)


def _excerpt(line: Line, phrase: str) -> str:
    text, first_word = line.text, phrase.split()[0]
    at = max(text.lower().find(phrase), 0) or max(text.lower().find(first_word), 0)
    start, end = (0, len(text)) if line.header else (max(at - _AROUND_A_MATCH, 0), at + 2 * _AROUND_A_MATCH)
    excerpt = "…" * (start > 0) + text[start:end] + "…" * (end < len(text))
    named = [each for each in line.controls if phrase in each.name.casefold()]
    unseen = [str(each) for each in named if str(each) not in excerpt][: limits.CANDIDATES_SHOWN]
    links = [f"({each.ref} leads to {one_line(each.url, 200)})" for each in named[:2] if each.url]
    options = (each for control in line.controls for each in control.options[limits.OPTIONS_SHOWN :])
    fitting = [f"(option: {each})" for each in options if phrase in each.casefold()][: limits.OPTIONS_SHOWN]
    return " ".join([excerpt, *unseen, *links, *fitting])


def _within(texts: list[str], size: int) -> Iterator[str]:
    for number, text in enumerate(texts):
        if number and len(text.encode()) > size:
            return
        yield text.encode()[:size].decode(errors="ignore")
        size -= len(text.encode()) + 1
