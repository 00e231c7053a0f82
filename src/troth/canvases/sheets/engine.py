"""The calculator's child. A sheet that it has seen before is only told what has changed."""

import re
import signal
import sys
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from typing import Any, NoReturn

import formualizer
import msgspec

from troth.base import limits
from troth.canvases.canvas import differences
from troth.canvases.sheets.cells import as_typed, cell_name, is_formula, place_of, value_of
from troth.canvases.sheets.children import next_request, reply
from troth.canvases.sheets.rewording import TOTALS, chained_columns, with_values
from troth.documents.confinement import confine

_SHEET = "Sheet1"
_SHEETS_KEPT = 4
_IDLE_SECONDS = 300
_EDITS_IN_PLACE = 200  # more are quicker to load afresh
_MAY_SPILL = re.compile("[:{(#]")  # arithmetic on single cells cannot
_ONE_TOTAL = re.compile(rf"=(?:{'|'.join(TOTALS)})\([^()]*\)", re.IGNORECASE)  # nor can this
_ERRORS = {"Div": "#DIV/0!", "Name": "#NAME?", "Na": "#N/A", "NImpl": "#NAME?"}


def main() -> NoReturn:
    confine([*sys.path, f"{sys.base_prefix}/lib", "/etc/localtime", "/usr/share/zoneinfo"], _IDLE_SECONDS)
    sheets: dict[str, _Sheet] = {}
    while True:
        id, cells = msgspec.json.decode(next_request())
        signal.alarm(_IDLE_SECONDS)
        sheet = sheets.pop(id, None)
        if not (sheet and sheet.takes(cells)):
            sheet = _Sheet(cells)
        sheets = {**dict(list(sheets.items())[1 - _SHEETS_KEPT :]), id: sheet}
        reply(msgspec.json.encode(sheet.values()))


class _Sheet:
    def __init__(self, cells: dict[str, str]) -> None:
        evaluation = formualizer.EvaluationConfig()
        evaluation.enable_parallel = False
        config = formualizer.WorkbookConfig(mode=formualizer.WorkbookMode.Ephemeral, eval_config=evaluation)
        self._book = formualizer.Workbook(config=config)
        self._book.add_sheet(_SHEET)
        self._cells = cells
        self._formulas: dict[str, tuple[int, int]] = {}
        self._unreadable: set[str] = set()
        self._has_spilt = False
        columns: dict[int, dict[int, str]] = defaultdict(dict)
        for name, typed in cells.items():
            row, column = place_of(name)
            columns[column][row] = typed
        self._chained = chained_columns(columns)
        for column, rows in columns.items():
            self._load(column, rows)

    def takes(self, cells: dict[str, str]) -> bool:
        """False where it must be loaded afresh: an edit in place may leave a spill's old values behind."""
        changes = differences(self._cells, cells)
        if len(changes) > _EDITS_IN_PLACE or (changes and self._has_spilt):
            return False
        for name, typed in changes.items():
            self._put(*place_of(name), typed)
        if not all(
            typed and not is_formula(typed)
            for name in changes
            for typed in (cells.get(name), self._cells.get(name))
        ):
            self.__dict__.pop("_free_neighbours", None)
        self._cells = cells
        return True

    def values(self) -> tuple[dict[str, str], dict[str, str]]:
        """And the far corner of each spill."""
        self._book.evaluate_all()
        value = self._book.get_value
        values = {name: _typed(value(_SHEET, *place), "0") for name, place in self._formulas.items()}
        self._has_spilt = "#SPILL!" in values.values()
        corners = {}
        for name, neighbours in self._free_neighbours.items():
            if any(value(_SHEET, *place) is not None for place in neighbours):
                self._has_spilt = True
                values |= (spilt := self._spill(*self._formulas[name], limits.CANVAS_PARTS - len(values)))
                if len(spilt) > 1:
                    corners[name] = next(reversed(spilt))
        return values | dict.fromkeys(self._unreadable, "#ERROR!"), corners

    @cached_property
    def _free_neighbours(self) -> dict[str, list[tuple[int, int]]]:
        """Where a spill would show. One constant in place of another leaves these as they are."""
        return {
            name: [
                place
                for place in ((row + 1, column), (row, column + 1))
                if cell_name(*place) not in self._cells
            ]
            for name, (row, column) in self._formulas.items()
            if _MAY_SPILL.search(self._cells[name]) and not _ONE_TOTAL.fullmatch(self._cells[name])
        }

    def _load(self, column: int, rows: dict[int, str]) -> None:
        """In runs of neighbours: a call for each cell takes many times as long."""
        runs: list[tuple[int, bool, list[str]]] = []
        for row, typed in sorted(rows.items()):
            if not runs or runs[-1][0] + len(runs[-1][2]) != row or runs[-1][1] != is_formula(typed):
                runs.append((row, is_formula(typed), []))
            runs[-1][2].append(typed)
        for first, has_formulas, run in runs:
            if not has_formulas:
                self._book.set_values_batch(_SHEET, first, column, [[value_of(typed)] for typed in run])
                continue
            try:
                formulas = map(with_values, run) if column in self._chained else run
                self._book.set_formulas_batch(_SHEET, first, column, [[each] for each in formulas])
                self._formulas |= {
                    cell_name(row, column): (row, column) for row in range(first, first + len(run))
                }
            except Exception:
                for row, typed in enumerate(run, first):
                    self._put(row, column, typed)

    def _put(self, row: int, column: int, typed: str | None) -> None:
        name = cell_name(row, column)
        self._formulas.pop(name, None)
        self._unreadable.discard(name)
        if typed is None or not is_formula(typed):
            self._book.set_value(_SHEET, row, column, typed and value_of(typed))
            return
        # Reworded, it may be too long or too deep for the parser.
        for formula in (with_values(typed), typed) if column in self._chained else (typed,):
            with suppress(Exception):  # the engine has no one type for a formula that it cannot parse
                self._book.set_formula(_SHEET, row, column, formula)
                self._formulas[name] = row, column
                return
        self._book.set_formula(_SHEET, row, column, "=#VALUE!")
        self._unreadable.add(name)

    def _spill(self, row: int, column: int, most: int) -> dict[str, str]:
        role = self._book.inspect_cell(f"{_SHEET}!{cell_name(row, column)}").cell.spill
        if not (role and role.extent):
            return {}
        last_row, last_column = _corner(role.extent)
        size = (last_row - row + 1) * (last_column - column + 1)
        if size > most or last_row > limits.SHEET_ROWS or last_column > limits.SHEET_COLUMNS:
            return {cell_name(row, column): "#SPILL!"}
        return {
            cell_name(down, across): _typed(self._book.get_value(_SHEET, down, across), "")
            for down in range(row, last_row + 1)
            for across in range(column, last_column + 1)
        }


def _corner(extent: str) -> tuple[int, int]:
    found = formualizer.CellRef.from_string(extent.rpartition(":")[2].rpartition("!")[2])
    return found.row, found.col


def _typed(value: Any, if_empty: str) -> str:
    if isinstance(value, float) and abs(value) < 1e300:
        return f"{value + 0:.15g}"
    if isinstance(value, dict):
        return _ERRORS.get(value.get("kind", ""), f"#{value.get('kind', 'error').upper()}!")
    if isinstance(value, str) and len(value) > limits.SHEET_CELL_CHARS:
        return "#VALUE!"
    return if_empty if value is None else as_typed(value)
