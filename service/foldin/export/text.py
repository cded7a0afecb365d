"""CSV and JSON Lines."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, Literal

import numpy as np
import orjson

from foldin.rules import NO_TIME

ColumnType = Literal["text", "number", "integer", "time", "boolean", "texts", "numbers", "json"]
"""A ``time`` is Unix microseconds, ``texts`` and ``numbers`` are lists, and ``json`` is a dict."""
Columns = Mapping[str, ColumnType]
Batches = Iterable[Sequence[tuple[Any, ...]]]
ColumnWriter = Callable[[Sequence[Any]], Sequence[Any]]

_NUMPY = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NAIVE_UTC | orjson.OPT_UTC_Z
FORMULA = re.compile(r"'*\s*[-=+@]")
"""Text that already starts with the guard gets another, so that a reader can always take one off."""
NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")
PLAIN_CATEGORY = re.compile(r"(?!NULL$)\w[^|;,>\r]*(?<!\s)")


def encode_json_lines(columns: Columns, batches: Batches) -> Iterator[bytes]:
    """A column at a time, which takes half as long as making an object of each row."""
    writers: dict[str, ColumnWriter] = dict.fromkeys(("texts", "numbers", "json"), _each_as_json)
    writers["time"] = _times_as_json
    line = [part for name in columns for part in (b"," + orjson.dumps(name) + b":", b"")] + [b"}\n"]
    line[0] = b"{" + line[0][1:]
    for batch in filter(len, batches):
        parts = line * len(batch)
        for place, (kind, cells) in enumerate(zip(columns.values(), _columns_of(batch), strict=True)):
            parts[2 * place + 1 :: len(line)] = writers.get(kind, _scalars_as_json)(cells)
        yield b"".join(parts)


def encode_csv(columns: Columns, batches: Batches) -> Iterator[bytes]:
    writers: dict[ColumnType, ColumnWriter] = {
        "text": _guarded_texts,
        "time": _iso_times,
        "boolean": _each(lambda flag: "true" if flag else "false"),
        "texts": _each(_joined),
        "numbers": _each(_json),
        "json": _each(_json),
    }
    yield _csv([list(columns)])
    for batch in filter(len, batches):
        typed = zip(columns.values(), _columns_of(batch), strict=True)
        yield _csv(zip(*(writers[kind](cells) if kind in writers else cells for kind, cells in typed), strict=True))


def _columns_of(batch: Sequence[tuple[Any, ...]]) -> list[list[Any]]:
    cells, width = list(chain.from_iterable(batch)), len(batch[0])
    return [cells[place::width] for place in range(width)]


def _scalars_as_json(cells: Any) -> list[bytes]:
    """Indented, each stands on a line of its own."""
    return orjson.dumps(cells, option=orjson.OPT_INDENT_2 | _NUMPY)[4:-2].split(b",\n  ")


def _each_as_json(cells: Sequence[Any]) -> list[bytes]:
    return [_json(cell).encode() for cell in cells]


def _times_as_json(cells: Sequence[int | None]) -> list[bytes]:
    micros = np.array([NO_TIME if cell is None else cell for cell in cells], np.int64)
    texts = _scalars_as_json(np.where(micros == NO_TIME, 0, micros).astype("datetime64[us]"))
    for place in np.flatnonzero(micros == NO_TIME).tolist():
        texts[place] = b"null"
    return texts


def _csv(rows: Iterable[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def _each(write: Callable[[Any], str]) -> ColumnWriter:
    return lambda cells: [None if cell is None else write(cell) for cell in cells]


def _iso_times(cells: Sequence[int | None]) -> list[str | None]:
    texts: list[str | None] = orjson.loads(b"[%b]" % b",".join(_times_as_json(cells)))
    return texts


def _guarded_texts(cells: Sequence[str | None]) -> Sequence[str | None]:
    return cells if "".join(filter(None, cells)).isalnum() else _each(_guarded)(cells)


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
    return orjson.dumps(value, option=_NUMPY).decode()
