"""What a caller can say about a file."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

from foldin import clock
from foldin.errors import FoldinError
from foldin.rules import Scale
from foldin.times import DateOrder

Zeros = Literal["ratings", "events", "skip"]


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Whatever is left out is told from the content."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """Field to header name or position from 1. An empty string leaves the field out."""
    event_type: str | None = None
    """The type of the events that have none of their own."""
    encoding: str | None = None
    date_order: DateOrder | None = None
    strict: bool = False
    """Refuse the file if any row is bad."""
    sync: bool = False
    """Take a catalogue for the whole of it."""
    force: bool = False
    """Sync even if that hides most items."""
    dry_run: bool = False
    types: Mapping[str, str] = field(default_factory=dict)
    """The file's types of event to known ones. An empty string leaves those events out."""
    user: str | None = None
    """Whose feedback a file with no column of users is."""
    zeros: Zeros | None = None
    """What ratings of 0 are."""
    scale: Scale | None = None
    """Without one, the smallest usual scale that holds 99% of the ratings."""
    event_types: Collection[str] = ()
    """The known types, in lower case."""
    max_bytes: int = 20 * 10**9
    """The limit on the decompressed size."""
    now: int = field(default_factory=clock.now)
    """Unix microseconds. Later times count as this one."""


def parse_pairs(text: str | None, option: str) -> dict[str, str]:
    """Turn ``user_id=CustomerID,item_id=2`` into a mapping."""
    pairs: dict[str, str] = {}
    for pair in filter(str.strip, (text or "").split(",")):
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not name or not equals or name in pairs:
            example = "user_id=CustomerID,item_id=2" if option == "columns" else "addtocart=cart,search="
            raise FoldinError("invalid_request", f"{option}: cannot use {pair!r}. Name each once, as in {example}.")
        pairs[name] = value
    return pairs
