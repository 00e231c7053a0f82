"""Excel workbooks. calamine gives the values; what it leaves out is looked up beside it."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial

from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from troth.documents.document import DocumentError, encrypted
from troth.documents.formats.grid import Cells, grid_text, value_text
from troth.documents.formats.opened import Opened
from troth.documents.formats.packages import Package
from troth.documents.formats.sheet_extras import Extras, binary_extras, package_extras, sheet_parts

_BINARY_EXTRAS_BYTES = 2 << 20  # the second parser is slow on larger files
# Excel 95's record for the plain number format, which calamine takes for that of a date
_OLD_GENERAL = re.compile(rb"(?s)(\x1e\x04\x0a\x00..\x07)(?i:general)")


def read(content: bytes, kind: str, package: Package | None) -> Opened:
    opened = Opened(kind, "sheet")
    content = _OLD_GENERAL.sub(rb"\g<1>0000000", content) if kind == "XLS" else content
    read_leniently = cache(partial(_read_leniently, opened, content))
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    except PasswordError as error:
        raise encrypted() from error
    except Exception:
        for name, found in read_leniently():
            opened.add(f"sheet {name}", found)
        return opened
    parts = sheet_parts(package) if package and kind == "XLSX" else {}
    others: dict[str, Extras] = {}
    if kind == "XLS" and len(content) < _BINARY_EXTRAS_BYTES:
        with suppress(DocumentError):
            others = binary_extras(content)

    def text(index: int) -> str:
        sheet = workbook.sheets_metadata[index]
        extras = others.get(sheet.name, Extras({}, []))
        if package and sheet.name in parts:
            extras = package_extras(package, parts[sheet.name])
        try:
            rows = dict(_rows(workbook, index)) if sheet.typ == SheetTypeEnum.WorkSheet else {}
        except CalamineError:
            return dict(read_leniently()).get(sheet.name, "[damaged]")
        for (number, column), value in extras.cells.items():
            rows.setdefault(number, {}).setdefault(column, value)
        hidden = "[hidden]" * (sheet.visible != SheetVisibleEnum.Visible)
        return "\n".join([hidden, grid_text(sorted(rows.items())), *extras.lines])

    opened.parts = [(f"sheet {name}", partial(text, at)) for at, name in enumerate(workbook.sheet_names)]
    return opened


def _rows(workbook: CalamineWorkbook, index: int) -> Iterator[tuple[int, Cells]]:
    sheet = workbook.get_sheet_by_index(index)
    if sheet.start is None:
        return
    for number, values in enumerate(sheet.iter_rows()):  # from the top row, but the first filled column
        if values.count("") < len(values):
            filled = ((column, value) for column, value in enumerate(values, sheet.start[1]) if value != "")
            yield number, {column: value_text(value) for column, value in filled}


def _read_leniently(opened: Opened, content: bytes) -> list[tuple[str, str]]:
    """office-oxide reads some sheets that calamine refuses."""
    from troth.documents.formats.office import parse
    from troth.documents.formats.office_blocks import blocks_text

    sheets = parse(content, "xls" if opened.kind == "XLS" else "xlsx")["sections"]
    opened.notes.append("It is damaged or unusual: numbers may be rounded and rows missing. Save it again.")
    return [(sheet.get("title") or "", blocks_text(sheet["elements"])) for sheet in sheets]
