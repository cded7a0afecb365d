"""One row of a catalogue as the fields of an item."""

import math
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import orjson

from foldin import rules
from foldin.ingest.cells import NO_ID, as_json, bare_text
from foldin.ingest.fields.ids import BadCell
from foldin.ingest.fields.metadata import FLAGS, ColumnType
from foldin.ingest.formats.table import NOT_AN_ID, Selection, Table
from foldin.ingest.names import HIDING, PROPERTY_NAMES, plain, untyped

_HIDDEN = FLAGS | dict.fromkeys(("t", "y", "1", "1.0"), True) | dict.fromkeys(("f", "n", "0", "0.0"), False)


class RecordReader:
    """Turns a row's cells into the fields that it gives."""

    def __init__(self, table: Table, selection: Selection, stand_in: Sequence[int], extras: Sequence[int]) -> None:
        self._exact = table.exact
        self._columns = {field: at for field, (at,) in selection.items() if field != "item_id"}
        self._stand_in = {"title": stand_in[0]} if stand_in else {}
        if stand_in:
            self._columns.pop("title", None)
        self.extras: dict[str, int] = {}
        for at in extras:
            name = untyped(table.names[at])
            self.extras[f"{name} ({at + 1})" if name in self.extras else name] = at
        self._hiding = [(at, HIDING[plain(name)]) for name, at in self.extras.items() if plain(name) in HIDING]
        found = ([at for name, at in self.extras.items() if plain(name) in names] for names in PROPERTY_NAMES)
        self.property_columns = next(zip(*found, strict=False), None)
        if self.property_columns:
            self.extras = {}
        self.types = {} if table.exact else {name: ColumnType(name) for name in self.extras}
        """Of the columns that are kept as metadata, if the format has only text."""
        separator = _separator(table, self._columns["categories"]) if "categories" in self._columns else ""
        # A catalogue has far fewer combinations of categories than items.
        self._split_categories = lru_cache(maxsize=2**10)(lambda cell: _categories(_split(cell, separator)))

    def fields(self, cells: Sequence[Any]) -> dict[str, Any]:
        given = self._given(self._columns, cells)
        if "title" in given:
            given["title"] = _text("title", given["title"], rules.MAX_TITLE_LENGTH)
        if "description" in given:
            parts = given["description"] if isinstance(given["description"], list) else [given["description"]]
            text = "\n".join(_text("description", part, sys.maxsize) for part in parts)
            given["description"] = text[: rules.MAX_DESCRIPTION_LENGTH] if parts else None
        if "embedding" in given:
            given["embedding"] = _embedding(given["embedding"])
        for cell in self._given(self._stand_in, cells).values():
            with suppress(BadCell):  # it is kept in its own field all the same
                given["stand_in_title"] = _text("title", cell, rules.MAX_TITLE_LENGTH)
        if "categories" in given:
            cell = given["categories"]
            given["categories"] = self._split_categories(cell) if isinstance(cell, str) else _categories(cell)
        if "hidden" in given:
            flag = _HIDDEN.get(str(given["hidden"]).lower())
            if flag is None:
                raise BadCell("hidden is neither true nor false")
            given["hidden"] = flag
        elif flags := [own[word] for at, own in self._hiding if (word := str(cells[at]).strip().lower()) in own]:
            given["in_feed"] = not any(flags)  # so that it does not show an item that was hidden on purpose
        named = (
            {str(cells[self.property_columns[0]]): self.property_columns[1]} if self.property_columns else self.extras
        )
        extras = self._given(named, cells)
        if extras or "metadata" in given:
            given["metadata"] = _metadata(given.get("metadata", {}), extras)
        for name in extras if self.types else ():
            self.types[name].see(extras[name])
        return given

    def _given(self, columns: dict[str, int], cells: Sequence[Any]) -> dict[str, Any]:
        if self._exact:
            return {name: cells[at] for name, at in columns.items() if not _is_null(cells[at])}
        return {name: text for name, at in columns.items() if (text := bare_text(cells[at])) and text not in NO_ID}


def _split(cell: str, separator: str) -> Any:
    """The list that a text stands for."""
    if cell.startswith("['"):  # NumPy prints a list without commas
        cell = re.sub(r"'\s+'", "', '", cell)
    value = _literal(cell) if cell.startswith(("[", "'")) else cell
    if not isinstance(value, str):
        return value
    next_path = rf", ?(?={re.escape(value.partition(' > ')[0])} > )" if "," in value and " > " in value else " > "
    parts = re.split(rf" > | &gt; |{next_path}|(?<!\\){re.escape('|' if '|' in value else separator)}", value)
    return [part.strip().replace("\\,", ",") for part in parts]


def _categories(cell: Any) -> list[str]:
    paths = cell if isinstance(cell, list) else [cell]
    entries = (entry for path in paths for entry in (path if isinstance(path, list) else [path]))
    names = (entry.get("name") if isinstance(entry, dict) else entry for entry in entries)
    categories = list(filter(None, {_text("a category", name, rules.MAX_CATEGORY_LENGTH): 0 for name in names}))
    if len(categories) > rules.MAX_CATEGORIES:
        raise BadCell(f"more than {rules.MAX_CATEGORIES} categories")
    return categories


def _separator(table: Table, column: int) -> str:
    """A comma in a column called ``category`` is part of a name; in ``genres`` it separates names."""
    cells = "".join(row[column] for row in table.sample)
    name = plain(table.names[column])
    if table.names[column].endswith(":token_seq") and "," not in cells:
        return " "
    marks = "|;," if name.endswith("s") or "genre" in name or not table.has_header else "|;"
    return next((mark for mark in marks if mark in cells), "|")


def _is_null(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def id_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if type(value) is int or (isinstance(value, float) and value.is_integer() and abs(value) < 2**53):
        return str(int(value))
    return "" if _is_null(value) else NOT_AN_ID + repr(value)


def _text(what: str, value: Any, max_length: int) -> str:
    if type(value) not in (str, int, float):
        raise BadCell(f"{what} is not text")
    text = str(value)
    if len(text) > max_length:
        raise BadCell(f"{what} is longer than {max_length:,} characters")
    if "\0" in text:
        raise BadCell(f"{what} holds a NUL character")
    return text


def _literal(text: str) -> Any:
    """A list or object written as JSON, or as Python prints it; otherwise the text itself."""
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(text)
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(as_json(text))
    return text


def _embedding(cell: Any) -> list[float]:
    numbers = cell
    if isinstance(cell, str):  # as JSON, Postgres or NumPy prints it
        with suppress(ValueError):
            numbers = list(map(float, cell.strip("[]{}").replace(",", " ").split()))
    if not (isinstance(numbers, list) and all(type(each) in (int, float) for each in numbers)):
        raise BadCell("embedding is not a list of numbers")
    if not 2 <= len(numbers) <= rules.MAX_EMBEDDING_LENGTH or not all(abs(x) <= rules.MAX_EVENT_VALUE for x in numbers):
        raise BadCell(f"embedding is not 2 to {rules.MAX_EMBEDDING_LENGTH:,} finite numbers")
    return numbers


def _metadata(cell: Any, extras: dict[str, Any]) -> dict[str, Any]:
    own = _literal(cell) if isinstance(cell, str) else cell
    if not isinstance(own, dict):
        raise BadCell("metadata is not a JSON object")
    metadata = extras | own
    if _is_deeper(metadata, rules.MAX_METADATA_DEPTH):
        raise BadCell(f"metadata is nested more than {rules.MAX_METADATA_DEPTH} deep")
    try:
        encoded = orjson.dumps(metadata)
    except orjson.JSONEncodeError as error:
        raise BadCell("metadata holds a value that JSON cannot, such as an integer over 64 bits") from error
    if len(encoded) > rules.MAX_METADATA_BYTES:
        raise BadCell(f"metadata is larger than {rules.MAX_METADATA_BYTES:,} bytes")
    return metadata


def _is_deeper(value: dict[str, Any] | list[Any], depth: int) -> bool:
    inner = value.values() if isinstance(value, dict) else value
    return depth < 1 or any(_is_deeper(part, depth - 1) for part in inner if isinstance(part, (dict, list)))
