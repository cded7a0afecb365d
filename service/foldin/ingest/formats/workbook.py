"""Spreadsheets."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import orjson

from foldin.ingest.formats.grid import Grid, Row, head_of, named_fields
from foldin.ingest.formats.limits import MAX_COLUMNS, MAX_WORKBOOK_MEMORY, too_large
from foldin.ingest.refusal import invalid
from foldin.ingest.report import shorten
from foldin.ingest.scratch import Reading
from foldin_core.progress import Progress, unwatched

UNREADABLE = 3
"""The converter's exit status for a damaged workbook."""


class Sheet(Grid):
    def __init__(self, path: Path, reading: Reading) -> None:
        self._path = path
        super().__init__(head_of(_rows(path)), reading)

    def _rows(self, progress: Progress) -> Iterator[Row]:
        return (row for row in _rows(self._path, progress) if row[0] >= self._first_line)


def open_workbook(path: Path, extension: str, reading: Reading) -> Sheet:
    """The visible sheet whose header names the most fields; the first among equals."""
    reading.report.format = extension
    names = _convert(path, extension, reading)
    sheets = {name: reading.folder / f"sheet-{number}" for number, name in enumerate(names)}
    heads = {name: head for name, sheet in sheets.items() if sheet.exists() and (head := head_of(_rows(sheet)))}
    if not heads:
        raise invalid("The workbook is empty.")
    best = max(heads, key=lambda name: (max(named_fields(heads[name], reading)), len(heads[name]) > 1))
    if others := shorten(", ".join(repr(name) for name in heads if name != best)):
        reading.report.notes.append(f"The sheet {best!r} was read, and not {others}.")
    return Sheet(sheets[best], reading)


def _convert(path: Path, extension: str, reading: Reading) -> list[str]:
    """Write the sheets' rows to files, and return the sheets' names.

    calamine holds a whole sheet as a dense array and aborts when memory runs out, and a tiny file with one cell in
    a far corner asks for gigabytes. So it runs in a process of its own, under a memory limit.
    """
    link = reading.folder / f"workbook.{extension}"  # calamine goes by the extension
    link.symlink_to(path.absolute())
    script = Path(__file__).with_name("workbook_converter.py")
    max_bytes = min(reading.options.max_bytes, MAX_WORKBOOK_MEMORY)
    arguments = [script, link, MAX_WORKBOOK_MEMORY, max_bytes, MAX_COLUMNS, UNREADABLE]
    result = subprocess.run([sys.executable, "-P", *map(str, arguments)], capture_output=True, check=False)
    if result.returncode == UNREADABLE:
        raise invalid(f"The workbook is damaged or has a password ({shorten(result.stdout.decode())}).")
    if result.returncode:
        raise too_large(
            f"The workbook is over a limit: {MAX_COLUMNS:,} columns, {MAX_WORKBOOK_MEMORY:,} bytes of memory or "
            f"{max_bytes:,} bytes as text. Clear any cells far outside the table, or save the sheet as CSV."
        )
    names: list[str] = orjson.loads(result.stdout)
    return names


def _rows(path: Path, progress: Progress = unwatched) -> Iterator[Row]:
    size = path.stat().st_size
    with path.open("rb") as file:
        while lines := file.readlines(2**18):
            yield from map(orjson.loads, lines)
            progress(file.tell() / size)
