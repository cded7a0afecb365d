"""Checks a whole file, then hands out its clean rows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb

from foldin.errors import FoldinError
from foldin.ingest.feedback import Feedback
from foldin.ingest.fields.columns import select_columns
from foldin.ingest.formats.detect import open_table
from foldin.ingest.items import Items
from foldin.ingest.options import ReadOptions
from foldin.ingest.report import FileReport
from foldin.ingest.scratch import Reading, start_reading
from foldin.ingest.sorting import FeedbackBatch
from foldin.rules import Kind, Scale
from foldin_core.progress import Progress, part_of, unwatched


@dataclass(frozen=True)
class CheckedFile:
    """The good rows of a file, without duplicates. They can be gone through more than once."""

    report: FileReport
    item_ids: list[str]
    user_ids: list[str] = field(default_factory=list)
    event_types: list[str] = field(default_factory=list)
    order_ids: list[str] = field(default_factory=list)
    list_ids: list[str] = field(default_factory=list)
    scale: Scale | None = None
    """The scale that the ratings were held to."""
    batches: Callable[[int], Iterator[FeedbackBatch]] = lambda size: iter(())
    """Ratings or events, at most ``size`` at a time, sorted by user and item position."""
    items: Callable[[int], Iterator[list[dict[str, Any]]]] = lambda size: iter(())
    """Item records, at most ``size`` at a time, each with only the fields that the file gives."""
    skipped_ids: list[str] = field(default_factory=list)
    """Of the item records that were bad."""


@contextmanager
def read_file(
    path: Path,
    kind: Kind,
    options: ReadOptions,
    *,
    work_dir: Path,
    name: str | None = None,
    progress: Progress = unwatched,
) -> Iterator[CheckedFile]:
    """Check every row of a file, or raise ``FoldinError`` to refuse it, with ``name`` before the reason.

    ``progress`` gets the share done, from 0 to 1. Temporary files live under ``work_dir`` until the block ends.
    """
    if (name or "").endswith((".jsonl", ".ndjson")) and not path.stat().st_size:  # as an export of no rows is
        yield CheckedFile(FileReport("jsonl", notes=["The file has no data rows."]), [])
        return
    with start_reading(kind, options, work_dir) as reading:
        try:
            checked = _check(path, reading, progress)
        except FoldinError as error:
            raise FoldinError(error.code, f"{name}: " * bool(name) + error.detail, facts=error.facts) from error
        yield checked


def _check(path: Path, reading: Reading, progress: Progress) -> CheckedFile:
    try:
        table = open_table(path, reading, part_of(progress, 0, 0.1))
        selection = select_columns(table, reading)
        if reading.kind == "items":
            items = Items(table, selection, reading, part_of(progress, 0.1, 0.95))
            checked = CheckedFile(reading.report, items.item_ids, items=items.batches, skipped_ids=items.skipped_ids)
        else:
            rows = Feedback(table, selection, reading, part_of(progress, 0.1, 1))
            words = rows.item_ids, rows.user_ids, rows.event_types, rows.order_ids, rows.list_ids
            checked = CheckedFile(reading.report, *words, scale=rows.scale, batches=rows.batches)
    except duckdb.OutOfMemoryException as error:
        detail = "Checking the file needs more memory or temporary space than an import may use. Split the file."
        raise FoldinError("too_large", detail) from error
    reading.report.users, reading.report.items = len(checked.user_ids), len(checked.item_ids)
    progress(1)
    return checked
