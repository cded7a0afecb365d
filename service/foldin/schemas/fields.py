"""The rules for single values, as pydantic types."""

import math
import re
from typing import Annotated, Any

import orjson
from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, WithJsonSchema

from foldin import rules, times

_CONTROL = re.compile(f"[{rules.CONTROL_CHARACTERS}]")


def check_id(value: object) -> str:
    text = str(value) if type(value) is int else value
    if not isinstance(text, str):
        raise ValueError("an id is a string or an integer")
    if not 1 <= len(text) <= rules.MAX_ID_LENGTH:
        raise ValueError(f"an id has 1 to {rules.MAX_ID_LENGTH} characters")
    if text in rules.RESERVED_IDS or _CONTROL.search(text):
        raise ValueError("an id cannot be '.' or '..', or hold control characters")
    return text


def _parse_time(value: object) -> int:
    try:
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise ValueError
        at = times.from_text(value) if isinstance(value, str) else times.from_number(value)
    except ValueError:
        raise ValueError("write ISO 8601, like 2026-05-01T12:00:00Z, or a Unix time") from None
    if at < rules.EARLIEST_TIME:
        raise ValueError("the time lies before the year 1")
    return at


def _check_text(text: str) -> str:
    if "\0" in text:
        raise ValueError("text cannot hold the NUL character")
    return text


def _check_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    level: list[Any] = [metadata]
    for _ in range(rules.MAX_METADATA_DEPTH):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
        ]
        if len(level) > rules.MAX_METADATA_BYTES:
            raise ValueError(f"metadata takes at most {rules.MAX_METADATA_BYTES} bytes as JSON")
        if any(isinstance(value, float) and not math.isfinite(value) for value in level):
            raise ValueError("numbers in metadata must be finite")
    if any(isinstance(value, dict | list) for value in level):
        raise ValueError(f"metadata nests at most {rules.MAX_METADATA_DEPTH} levels deep")
    try:
        size = len(orjson.dumps(metadata))
    except TypeError:
        raise ValueError("integers in metadata must fit in 64 bits; send larger ones as strings") from None
    if size > rules.MAX_METADATA_BYTES:
        raise ValueError(f"metadata takes at most {rules.MAX_METADATA_BYTES} bytes as JSON")
    return metadata


_ID_TEXT = {"type": "string", "minLength": 1, "maxLength": rules.MAX_ID_LENGTH}

Id = Annotated[str, PlainValidator(check_id), WithJsonSchema({"anyOf": [_ID_TEXT, {"type": "integer"}]})]
PathId = Annotated[str, PlainValidator(check_id), WithJsonSchema(_ID_TEXT)]
Timestamp = Annotated[
    int,
    PlainValidator(_parse_time),
    WithJsonSchema(
        {
            "anyOf": [{"type": "string", "format": "date-time"}, {"type": "number"}],
            "description": "ISO 8601 (UTC without a zone), or Unix seconds, milli-, micro- or nanoseconds.",
        }
    ),
]
Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]
"""A time in an answer: ISO 8601 in UTC."""
Text = Annotated[str, AfterValidator(_check_text)]
Title = Annotated[str, Field(max_length=rules.MAX_TITLE_LENGTH), AfterValidator(_check_text)]
Description = Annotated[str, Field(max_length=rules.MAX_DESCRIPTION_LENGTH), AfterValidator(_check_text)]
Embedding = Annotated[
    list[Annotated[float, Field(ge=-rules.MAX_EVENT_VALUE, le=rules.MAX_EVENT_VALUE)]],
    Field(min_length=2, max_length=rules.MAX_EMBEDDING_LENGTH, fail_fast=True),
]
Name = Annotated[str, Field(pattern=r"^\w[\w .-]{0,63}$")]
"""Of a placement or a variant."""
ListId = Annotated[
    str | None,
    PlainValidator(lambda value: value if isinstance(value, str) else None),  # a wrong one must not cost the feedback
    WithJsonSchema({"type": ["string", "null"], "description": "That of the list which led to it."}),
]
Category = Annotated[str, Field(min_length=1, max_length=rules.MAX_CATEGORY_LENGTH), AfterValidator(_check_text)]
Metadata = Annotated[dict[str, Any], AfterValidator(_check_metadata)]
Repeatable = BeforeValidator(lambda value: tuple(value) if isinstance(value, list | tuple) else (value,))
"""Marks a tuple for which a single value will do."""
