"""What the values in an item's metadata count as, and the paths that lead to them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from foldin.schemas.answers import ValueType

Path = tuple[str, ...]
Value = float | str
"""What is compared: a number, a date in Unix seconds, or text in no letter case."""

_EXACT = 2**53
_NUMBER = re.compile(r"-?((0|[1-9]\d*)(\.\d+)?|\.\d+)(e[-+]?\d\d?)?", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)


def typed(value: bool | float | str) -> tuple[ValueType, Value]:
    """Text counts as what it spells. A code with leading zeros, or too long for a float, stays text."""
    if type(value) is float or (type(value) is int and abs(value) <= _EXACT):
        return "number", float(value)
    text = str(value).strip().casefold()
    if text in ("true", "false"):
        return "boolean", text
    if _NUMBER.fullmatch(text) and not (text.lstrip("-").isdecimal() and (len(text) > 16 or abs(int(text)) > _EXACT)):
        return "number", float(text)
    if _DATE.match(text):
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(text.upper())
            return "date", moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return "text", text


def found_at(metadata: dict[str, Any], path: Path) -> list[Any]:
    """Nothing if there is no such path. In an array of objects, it leads into each."""
    if path[0] not in metadata:
        return []
    found = [metadata[path[0]]]
    for name in path[1:]:
        found = [each[name] for each in _flat(found) if isinstance(each, dict) and name in each]
    return found


def scalars(found: list[Any]) -> list[Any]:
    """With arrays unpacked, and without objects, nulls and empty text."""
    return [each for each in _flat(found) if each is not None and each != "" and not isinstance(each, dict)]


def paths_in(metadata: dict[str, Any], start: Path = ()) -> set[Path]:
    paths = {(*start, name) for name in metadata}
    for name, value in metadata.items():
        if isinstance(value, dict | list):
            paths.update(*(paths_in(each, (*start, name)) for each in _flat([value]) if isinstance(each, dict)))
    return paths


def _flat(values: list[Any]) -> Iterator[Any]:
    for value in values:
        yield from _flat(value) if isinstance(value, list) else (value,)
