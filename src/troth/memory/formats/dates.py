"""Dates as people and programs write them. One without a zone is local time."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from troth.base.errors import UsageError
from troth.base.text import one_line

_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d{1,2}) ?([./-]) ?(\d{1,2}) ?\2 ?(\d{4}|\d{2})(?!\d)")
_YEAR_FIRST = re.compile(r"(?<!\d)(\d{4}) ?[./年-] ?(\d{1,2}) ?[./月-] ?(\d{1,2})(?!\d)日?")
_EPOCH = re.compile(r"\d{9,13}(\.\d+)?")


def parse_date(value: object, dayfirst: bool | None = None) -> datetime | None:
    text = "" if value is None else " ".join(str(value).split())
    if not text:
        return None
    try:
        return _parse(text, dayfirst).astimezone(UTC)
    except UsageError:
        raise
    except (ValueError, ArithmeticError, OSError) as error:
        raise UsageError(f"{one_line(text, 40)!r} is not a date. Write it like 2024-03-01.") from error


def date_in_name(name: str, dayfirst: bool | None) -> datetime | None:
    """A name need not be a date, so one that is unclear is passed over."""
    found = _YEAR_FIRST.search(name.replace("_", "-")) or re.search(
        r"(?<!\d)((?:19|20)\d\d)(\d\d)(\d\d)(?:\d{4}|\d{6})?(?!\d)", name
    )
    with suppress(UsageError):
        if found:
            return parse_date("-".join(found.groups()))
        if (found := _YEAR_LAST.search(name)) and len(found[4]) == 4:
            return parse_date(found[0], dayfirst)
    return None


def _parse(text: str, dayfirst: bool | None) -> datetime:
    if len(text) > 100:
        raise ValueError(text)
    if _EPOCH.fullmatch(text):
        number = float(text)
        return datetime.fromtimestamp(number / 1000 if number > 1e11 else number, UTC)
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if found := _YEAR_FIRST.search(text):
        year, month, day = map(int, found.groups())
    elif found := _YEAR_LAST.search(text):
        year, month, day = _ordered(found, dayfirst)
    elif re.search("[A-Za-z]{3}", text):
        return _spelled_out(text)
    else:
        raise ValueError(text)
    return _spelled_out(text.replace(found[0], datetime(year, month, day).date().isoformat()))


def _ordered(found: re.Match[str], dayfirst: bool | None) -> tuple[int, int, int]:
    first, second, year = int(found[1]), int(found[3]), found[4]
    if dayfirst is None:
        # With a short year, even 24/03/01 has two readings.
        if len(year) == 2 or (first != second and max(first, second) <= 12):
            raise UsageError(f"The date {found[0]} is ambiguous. Pass --dayfirst or --monthfirst.")
        dayfirst = first > 12
    day, month = (first, second) if dayfirst else (second, first)
    if month > 12 >= day:
        flag = "--dayfirst" if dayfirst else "--monthfirst"
        raise UsageError(f"The date {found[0]} does not fit {flag}. Write it like 2024-03-01.")
    return datetime.strptime(year, "%Y" if len(year) == 4 else "%y").year, month, day


def _spelled_out(text: str) -> datetime:
    from dateutil.parser import parse

    # dateutil would read GMT+2 as POSIX does, two hours behind.
    text = re.sub(r"\(?(?:GMT|UTC) ?([+-][\d:]+)\)?", r"\1", text)
    # It fills gaps from its default, so two defaults agree only on a whole date.
    one, other = (
        parse(text, default=datetime(2000 + 4 * n, 1 + 2 * n, 1 + n), tzinfos=_zone) for n in (0, 1)
    )
    if one != other:
        raise ValueError(text)
    return one


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise UsageError(f"The time zone {name} is ambiguous. Write an offset, such as +01:00.")
    return offset
