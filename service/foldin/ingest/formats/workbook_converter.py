"""A script that writes each visible sheet beside its workbook, as JSON lines of ``[row number, cells as text]``.

It imports nothing of foldin, so that it starts in milliseconds.
"""

import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum


def convert(path: Path, max_bytes: int, max_columns: int) -> list[str]:
    workbook = CalamineWorkbook.from_path(path)
    names = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    for number, name in enumerate(names):
        sheet = workbook.get_sheet_by_name(name)
        if sheet.start is None:  # calamine panics on the rows of an empty sheet
            continue
        if sheet.width > max_columns:
            raise MemoryError
        with path.with_name(f"sheet-{number}").open("wb") as file:
            rows: Iterable[Any] = sheet.iter_rows(preserve_errors=True)
            for line, cells in enumerate(rows, 1):
                max_bytes -= file.write(orjson.dumps([line, list(map(_text, cells))]) + b"\n")
                if max_bytes < 0:
                    raise MemoryError
    return names


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:  # Excel keeps 15 digits
        return str(int(cell))
    if isinstance(cell, float) and abs(cell) >= 1e15:
        return f"{cell:.15e}"
    return str(getattr(cell, "value", cell))  # an error cell has its text, such as #N/A, in `value`


if __name__ == "__main__":
    memory, text_bytes, columns, unreadable = map(int, sys.argv[2:])
    with suppress(ImportError, ValueError):  # only Linux enforces the limit
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    try:
        sys.stdout.buffer.write(orjson.dumps(convert(Path(sys.argv[1]), text_bytes, columns)))
    except (CalamineError, OSError) as error:
        sys.stdout.buffer.write(str(error).encode())
        sys.exit(1 if "limit exceeded" in str(error) else unreadable)
