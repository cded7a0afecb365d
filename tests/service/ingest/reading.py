"""Reads a file to plain Python values."""

import io
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import openpyxl
import pytest

from foldin.errors import FoldinError
from foldin.ingest import ReadOptions, read_file
from foldin.ingest.report import FileReport
from foldin.rules import NO_TIME, NO_VALUE, Scale

EVENT_TYPES = ("view", "cart", "purchase")


@dataclass
class Result:
    rows: list
    """Ratings as (user, item, rating, time), events as (user, item, type, value, time), items as dicts."""
    report: FileReport
    scale: Scale | None

    @property
    def skipped(self):
        return {entry.cause: entry.lines for entry in self.report.skipped_by_cause}


def read(content, kind="ratings", **options):
    options.setdefault("event_types", EVENT_TYPES)
    # DuckDB would take the brackets for a pattern, and the equals sign for a partition.
    with tempfile.TemporaryDirectory(suffix="[1]=a") as folder:
        path, work_dir = Path(folder, "upload"), Path(folder, "work")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        try:
            with read_file(path, kind, ReadOptions(**options), work_dir=work_dir) as file:
                rows = [item for batch in file.items(7) for item in batch] + _feedback(file)
        finally:
            assert not list(work_dir.iterdir())
    report = file.report
    assert report.accepted == len(rows)
    assert report.rows == report.accepted + report.duplicates + report.skipped
    return Result(rows, report, file.scale)


def refusal(content, kind="ratings", code="invalid_file", **options):
    with pytest.raises(FoldinError) as caught:
        read(content, kind, **options)
    assert caught.value.code == code
    assert " --" not in caught.value.detail
    return caught.value.detail


def _feedback(file):
    rows, pairs = [], []
    for batch in file.batches(1000):
        pairs += zip(batch.users.tolist(), batch.items.tolist(), strict=True)
        for at, (user, item, value, time) in enumerate(zip(*(column.tolist() for column in batch[:4]), strict=True)):
            middle = [value]
            if batch.types is not None:
                middle = [file.event_types[batch.types[at]], None if value == NO_VALUE else value]
            rows.append((file.user_ids[user], file.item_ids[item], *middle, None if time == NO_TIME else time))
    assert pairs == sorted(pairs)
    assert set(file.user_ids) == {row[0] for row in rows}
    return sorted(rows, key=repr)


def micros(iso):
    return (datetime.fromisoformat(iso).replace(tzinfo=UTC) - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta.resolution


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()
