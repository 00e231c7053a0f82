"""Formulas as the engine gets them: the same values, in a form that it calculates faster.

For SUM and its like, the engine reads a reference by going over its column's fresh results, so
a running balance takes quadratic time. Values are looked up directly, so a long chain gets those.
Elsewhere references are quicker.
"""

import re
from collections import Counter
from collections.abc import Mapping

from troth.base import limits
from troth.canvases.sheets.cells import column_number, is_formula

TOTALS = ("SUM", "AVERAGE", "MIN", "MAX", "COUNT")

_LONG_CHAIN = 100  # formulas
_MOST_CELLS = 12  # a larger range gains little, or loses
_REFERENCE = re.compile(r"\$?([A-Za-z]{1,3})\$?([0-9]{1,7})(?::\$?([A-Za-z]{1,3})\$?([0-9]{1,7}))?")
_ARGUMENT = rf"(?<=[(,]) *(?P<reference>{_REFERENCE.pattern}) *(?=[,)])"
_HAS_ARGUMENT = re.compile(_ARGUMENT)
_PIECE = re.compile(rf"""{_ARGUMENT}|"[^"]*"|'[^']*'|[\w.]++\(?|[(){{}}\[\]]""")


def chained_columns(columns: Mapping[int, Mapping[int, str]]) -> set[int]:
    """Those that read themselves row after row, directly or through others, and those that read these."""
    reads = {column: _often_read(rows) for column, rows in columns.items()}
    while ends := [column for column, read in reads.items() if read.isdisjoint(reads.keys())]:
        for column in ends:
            del reads[column]
    return set(reads)


def with_values(formula: str) -> str:
    if not _HAS_ARGUMENT.search(formula):
        return formula
    opened = [""]

    def reworded(piece: re.Match[str]) -> str:
        if piece["reference"] and opened[-1] in TOTALS:
            return _as_values(*piece.groups())
        if piece[0][-1] in "({[":
            opened.append(piece[0][:-1].upper())
        elif piece[0] in ")}]" and len(opened) > 1:
            opened.pop()
        return piece[0]

    return _PIECE.sub(reworded, formula)


def _often_read(rows: Mapping[int, str]) -> set[int]:
    found = _REFERENCE.findall(" ".join(filter(is_formula, rows.values())))
    spans = Counter((left, right or left) for left, _, right, _ in found)
    return {
        column
        for (left, right), count in spans.items()
        if count >= _LONG_CHAIN
        for column in range(column_number(left), min(column_number(right), limits.SHEET_COLUMNS) + 1)
    }


def _as_values(reference: str, left: str, top: str, right: str | None, bottom: str) -> str:
    if not right:  # as values, text and TRUE would count. A date less 0 is still a date
        return f"IF(ISNUMBER({reference}),{reference}-0,{reference})"
    rows, columns = int(bottom) - int(top) + 1, column_number(right) - column_number(left) + 1
    # A plus makes it an array, in which everything counts as it does in a range.
    return f"+{reference}" if rows > 0 and 1 < rows * columns <= _MOST_CELLS else reference
