"""What a caller can say about a file."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

from foldin import clock
from foldin.rules import Scale
from foldin.times import DateOrder

Zeros = Literal["ratings", "events", "skip"]


@dataclass(frozen=True)
class ReadOptions:
    """The caller's ``ImportOptions``, and what the site adds. Whatever is left out is told from the content."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """Field to header name or position from 1. An empty string leaves the field out."""
    event_type: str | None = None
    header: bool = False
    encoding: str | None = None
    date_order: DateOrder | None = None
    strict: bool = False
    sync: bool = False
    force: bool = False
    dry_run: bool = False
    types: Mapping[str, str] = field(default_factory=dict)
    """The file's types of event to known ones. An empty string leaves those events out."""
    user: str | None = None
    zeros: Zeros | None = None
    scale: Scale | None = None
    """Without one, the smallest usual scale that holds 99% of the ratings."""
    event_types: Collection[str] = ()
    """The known types, in lower case."""
    max_bytes: int = 20 * 10**9
    """The limit on the decompressed size."""
    now: int = field(default_factory=clock.now)
    """Unix microseconds. Later times count as this one."""
