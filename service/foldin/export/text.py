"""CSV and JSON Lines."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any, Literal

import numpy as np
import orjson

from foldin.rules import NO_TIME

ColumnType = Literal["text", "number", "integer", "time", "boolean", "texts", "numbers", "json"]
"""A ``time`` is Unix microseconds, ``texts`` and ``numbers`` are lists, and ``json`` is a dict."""
Columns = Mapping[str, ColumnType]
Batches = Iterable[Sequence[tuple[Any, ...]]]
ColumnWriter = Callable[[Sequence[Any]], Sequence[Any]]

FORMULA = re.compile(r"'*\s*[-=+@]")
"""Text that already starts with the guard gets another, so that a reader can always take one off."""
NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")
PLAIN_CATEGORY = re.compile(r"(?!NULL$)\w[^|;,>\r]*(?<!\s)")


def encode_json_lines(columns: Columns, batches: Batches) -> Iterator[bytes]:
    names, options = list(columns), orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
    for rows in _written(columns, batches, {"time": _iso_times}):
        # orjson gives each result a buffer of kilobytes, so keeping them all for a join is six times slower.
        lines = bytearray()
        for record in map(dict, map(zip, repeat(names), rows)):
            lines += orjson.dumps(record, None, options)
        yield bytes(lines)


def encode_csv(columns: Columns, batches: Batches) -> Iterator[bytes]:
    writers: dict[ColumnType, ColumnWriter] = {
        "text": _each(_guarded),
        "time": _iso_times,
        "boolean": _each(lambda flag: "true" if flag else "false"),
        "texts": _each(_joined),
        "numbers": _each(_json),
        "json": _each(_json),
    }
    yield _csv([list(columns)])
    yield from map(_csv, _written(columns, batches, writers))


def _written(
    columns: Columns, batches: Batches, writers: Mapping[ColumnType, ColumnWriter]
) -> Iterator[Iterable[tuple[Any, ...]]]:
    """Each batch's rows, after the writer for each column's type has been over the column."""
    for batch in filter(len, batches):
        typed = zip(columns.values(), zip(*batch, strict=True), strict=True)
        yield zip(*(writers[kind](cells) if kind in writers else cells for kind, cells in typed), strict=True)


def _csv(rows: Iterable[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def _each(write: Callable[[Any], str]) -> ColumnWriter:
    return lambda cells: [None if cell is None else write(cell) for cell in cells]


def _iso_times(cells: Sequence[int | None]) -> list[str | None]:
    micros = np.array([NO_TIME if cell is None else cell for cell in cells], dtype=np.int64)
    known = micros != NO_TIME
    moments = np.where(known, micros, 0).astype("datetime64[us]")
    texts: list[str] = orjson.loads(orjson.dumps(moments, option=orjson.OPT_SERIALIZE_NUMPY))
    return [text + "Z" if is_known else None for text, is_known in zip(texts, known.tolist(), strict=True)]


def _guarded(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    if text.isalnum() or not FORMULA.match(text) or NEGATIVE_NUMBER.fullmatch(text):
        return text
    return "'" + text


def _joined(names: Sequence[str]) -> str:
    """``Drama|War``, or a JSON array where that form would read back as something else."""
    if names and all(map(PLAIN_CATEGORY.fullmatch, names)):
        return _guarded("|".join(names))
    return _json(names)


def _json(value: Any) -> str:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode()
