"""Cells' names, and what is typed into them. A leading apostrophe makes the rest text, whatever it is."""

import math
import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import cache

from troth.base import limits
from troth.base.errors import UsageError
from troth.base.text import one_line, plural, well_formed

Value = str | float | bool | date | datetime | time

_NAME = re.compile(r"([A-Za-z]{1,3})([1-9][0-9]{0,6})")
_NUMBER = re.compile(r"-?(?:(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+][0-9]{1,3})?(%?)")
_DATE = re.compile(r"(?:19|[2-9][0-9])[0-9]{2}-[0-9]{2}-[0-9]{2}( [0-9]{2}:[0-9]{2}(?::[0-9]{2})?)?")
_LOOKS_NUMERIC = re.compile(r"[-+−($€£¥ ]*\d[\d.,'’/: \xa0\u202f-]*(?:[eE]\d+)?[)$€£¥% ]*")
_NUMERIC_CHARS = 100  # that pattern is quadratic in a run of blanks
_TIME = re.compile(r"[0-9]{2}:[0-9]{2}(?::[0-9]{2})?")


def place_of(name: str) -> tuple[int, int]:
    """Its row and its column, from 1."""
    if found := _NAME.fullmatch(name):
        row, column = int(found[2]), column_number(found[1])
        if row <= limits.SHEET_ROWS and column <= limits.SHEET_COLUMNS:
            return row, column
    last = cell_name(limits.SHEET_ROWS, limits.SHEET_COLUMNS)
    raise UsageError(f"{well_formed(one_line(name, 40))!r} is no cell. Cells go from A1 to {last}.")


def cell_name(row: int, column: int) -> str:
    return f"{column_name(column)}{row}"


@cache
def column_name(column: int) -> str:
    return column_name((column - 1) // 26) + chr(65 + (column - 1) % 26) if column else ""


@cache
def column_number(letters: str) -> int:
    return 26 * column_number(letters[:-1]) + ord(letters[-1].upper()) - 64 if letters else 0


def is_formula(typed: str) -> bool:
    return typed.startswith("=") and len(typed) > 1


def value_of(typed: str) -> Value:
    """Of a cell with no formula. 007, 1E5 and sixteen digits are codes, not numbers."""
    if typed.startswith("'"):
        return typed[1:]
    bare = typed.strip()
    if found := _NUMBER.fullmatch(bare):
        number = float(bare.removesuffix("%")) / (100 if found[1] else 1)
        return number if math.isfinite(number) else typed
    with suppress(ValueError):
        if found := _DATE.fullmatch(bare):
            return datetime.fromisoformat(bare) if found[1] else date.fromisoformat(bare)
        if _TIME.fullmatch(bare):
            return time.fromisoformat(bare)
    return {"TRUE": True, "FALSE": False}.get(bare.upper(), typed)


def as_typed(value: object) -> str:
    """What one would type to get that value. A bare # begins an error."""
    if isinstance(value, str):
        return f"'{value}" if value.startswith(("=", "'", "#")) or value_of(value) != value else value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, timedelta):
        value = value.total_seconds() / 86_400
    if isinstance(value, int | float):
        return f"{value + 0:.15g}" if math.isfinite(value) else "#NUM!"
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    if isinstance(value, time):
        return value.isoformat("seconds")
    return "" if value is None else str(value)


def shown(typed: str) -> str:
    return typed.removeprefix("'")


def note_on_lookalikes(cells: dict[str, str]) -> list[str]:
    """SUM passes over text without a word, so an import must say where it left some that looks like more."""
    names = [
        name
        for name, typed in cells.items()
        if len(typed) <= _NUMERIC_CHARS
        and _LOOKS_NUMERIC.fullmatch(shown(typed))
        and isinstance(value_of(typed), str)
    ]
    example = names and f"{names[0]} ({shown(cells[names[0]])[:40]})"
    return [f"{plural(len(names), 'cell')} like a number or a date stayed text, such as {example}."] * bool(
        names
    )
