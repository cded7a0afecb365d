"""What counts as valid data, the same for requests and files."""

from typing import Literal, NamedTuple

Kind = Literal["ratings", "events", "items"]

MAX_ID_LENGTH = 256
CONTROL_CHARACTERS = r"\x00-\x1f\x7f-\x9f"
"""The inside of a regular expression's character class. No id may hold one of these."""
RESERVED_IDS = (".", "..")
"""Clients and proxies resolve these path segments, so they could never be asked for."""

MAX_TITLE_LENGTH = 2_000
MAX_DESCRIPTION_LENGTH = 20_000
MAX_EMBEDDING_LENGTH = 4_096
MAX_CATEGORIES = 100
MAX_CATEGORY_LENGTH = 256
MAX_METADATA_BYTES = 16_384
MAX_METADATA_DEPTH = 16
MAX_EVENT_VALUE = 1e15
MAX_EVENT_TYPES = 32
"""Memory keeps the types of a user's events on an item as the bits of one word."""
CLICK, DISMISS, IMPRESSION, PURCHASE, REFUND = "click", "dismiss", "impression", "purchase", "refund"
REFUND_KEY = -1
"""A refund is stored as an event, but memory holds only the purchases that are left. So its type needs no bit."""

MAX_PLACEMENTS = 200
ATTRIBUTION_DAYS, LIST_ID_DAYS, IMPRESSION_DAYS, RESULTS_DAYS = 7, 30, 7, 400
"""How long a click earns purchases and a list id is honoured, and how long impressions and results are kept."""

NO_TIME = -(2**62)
"""Times are Unix microseconds. This one stands for "unknown", and so loses to every real one."""
EARLIEST_TIME = -62_135_596_800_000_000
"""The start of the year 1."""
NO_VALUE = 0.0
"""An event's value is positive. This one stands for "none given"."""


class Scale(NamedTuple):
    """The lowest and highest rating allowed."""

    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low:g}..{self.high:g}"


DEFAULT_SCALE = Scale(0, 5)
