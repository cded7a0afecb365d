"""Tells a file's format from its content, and takes off any compression."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO

from foldin.ingest.formats import limits
from foldin.ingest.formats.delimited import DelimitedTable
from foldin.ingest.formats.json_table import JSON_START, JsonTable
from foldin.ingest.formats.parquet import ParquetTable
from foldin.ingest.formats.table import Table
from foldin.ingest.formats.text import TextFile
from foldin.ingest.formats.workbook import open_workbook
from foldin.ingest.refusal import invalid
from foldin.ingest.report import shorten
from foldin.ingest.scratch import Reading
from foldin_core.progress import Progress

GZIP = b"\x1f\x8b"
ZIP = b"PK\x03\x04"
OLD_OFFICE = b"\xd0\xcf\x11\xe0"
WORKBOOK_PARTS = {"xl/workbook.xml": "xlsx", "xl/workbook.bin": "xlsb", "content.xml": "ods"}
UNREAD_FORMATS = {
    rb"%PDF": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
    rb"SQLite format 3": "a SQLite database",
    rb"ARROW1": "an Arrow file",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "compressed with something other than gzip or zip",
    rb"\x1f\x8b": "compressed more than once",
    rb"(?s).{257}ustar[\0 ]": "a tar archive",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)": "HTML or XML",
    rb"-{2,}[\w-]+\r\nContent-Disposition": "a multipart form, not the file itself as the whole body",
}


def open_table(path: Path, reading: Reading, progress: Progress) -> Table:
    try:
        return _open_plain(_unpack(path, reading), reading, progress)
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError) as error:
        raise invalid(f"The compressed file is damaged or cut short ({error}).") from error


def _open_plain(path: Path, reading: Reading, progress: Progress) -> Table:
    limits.check_size(path.stat().st_size, reading.options.max_bytes)
    head = _head(path)
    if head.startswith(b"PAR1\x15"):
        return ParquetTable(path, reading)
    if head.startswith(OLD_OFFICE):
        return open_workbook(path, "xls", reading)
    if head.startswith(ZIP):
        return _open_archive(path, reading, progress)
    for signature, what in UNREAD_FORMATS.items():
        if re.match(signature, head):
            raise invalid(f"The file is {what}. Import delimited text, JSON Lines, JSON, Parquet or xlsx.")
    text = TextFile(path, reading.options.encoding)
    reading.report.encoding = text.encoding
    if not text.head.strip():
        raise invalid("The file is empty.")
    return JsonTable(text, reading, progress) if JSON_START.match(text.head) else DelimitedTable(text, reading)


def _unpack(path: Path, reading: Reading) -> Path:
    try:
        source = path.open("rb")
    except OSError as error:
        raise invalid(f"The file cannot be opened: {error.strerror}.") from error
    with source:
        if source.peek().startswith(GZIP):
            return _copy(gzip.open(source), reading.folder / "gunzipped", source.tell, reading)
    return path


def _open_archive(path: Path, reading: Reading, progress: Progress) -> Table:
    packed = path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        parts = [part for part in archive.infolist() if not part.is_dir() and "__MACOSX" not in part.filename]
        limits.check_expansion(packed, sum(part.file_size for part in parts), reading.options.max_bytes)
        if any(part.header_offset < 0 for part in parts):
            raise zipfile.BadZipFile("bad offset")
        names = [part.filename for part in parts]
        for name, extension in WORKBOOK_PARTS.items():
            if name in names:
                return open_workbook(path, extension, reading)
        target = reading.folder / "unzipped"
        if len(parts) != 1 or parts[0].flag_bits & 1 or target.exists():
            raise invalid(
                f"A zip archive must hold one data file, with no password; this holds {shorten(', '.join(names))}. "
                "Unpack it and import the files one by one."
            )
        _copy(archive.open(parts[0]), target, lambda: packed, reading)
    return _open_plain(target, reading, progress)


def _copy(source: IO[bytes] | io.BufferedIOBase, target: Path, packed: Callable[[], int], reading: Reading) -> Path:
    """Copy within the limits. ``packed`` tells how many compressed bytes have been used up."""
    with source, target.open("wb") as copy:
        while block := source.read(2**20):
            limits.check_expansion(packed(), copy.tell() + len(block), reading.options.max_bytes)
            copy.write(block)
    return target


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(512)
