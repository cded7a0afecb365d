"""Ratings, values and prices: how the column writes its numbers, and which scale its ratings are on."""

import math
import re
from dataclasses import dataclass

import numpy as np

from foldin.ingest.cells import folded, is_missing
from foldin.ingest.refusal import invalid, remedy
from foldin.ingest.scratch import Reading
from foldin.rules import DEFAULT_SCALE, Scale

USUAL_SCALES = [
    Scale(-1, 1),
    DEFAULT_SCALE,
    Scale(-2, 2),
    Scale(0, 10),
    Scale(-5, 5),
    Scale(0, 20),
    Scale(-10, 10),
    Scale(0, 100),
    Scale(-100, 100),
]
SHARE_ON_SCALE = 0.99
MISSING, UNREADABLE = -math.inf, math.nan
"""What a cell that holds no number is read as."""

_GROUPED = r"[-+]?[1-9]\d{0,2}(%s\d{3})+"
_TWO_WAYS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_MONEY = "[$€£¥₹₩₽]|usd|eur|gbp|cad|aud|nzd|chf|jpy|cny|inr|brl|mxn|sek|nok|dkk|pln|czk|huf|rub|krw|try|zar|sgd|hkd"
_CURRENCY = re.compile(rf"^({_MONEY}) ?| ?({_MONEY})$")
_MARKS = str.maketrans({"\u2212": "-", "\u2019": "'"})


@dataclass(frozen=True)
class NumberColumn:
    field: str
    grouping: str = ""
    """The mark between thousands, if the column has one. Any other comma is a decimal comma."""

    @property
    def sql(self) -> str:
        """The number in a plainly written cell; NULL leaves the cell to ``parse``."""
        odd = f"contains({self.field}, '_')" + (f" OR contains({self.field}, '.')" if self.grouping == "." else "")
        number = f"try_cast({self.field} AS DOUBLE)"
        return f"CASE WHEN NOT ({odd}) AND isfinite({number}) THEN {number} END"

    def parse(self, cell: str) -> float:
        if is_missing(cell):
            return MISSING
        text = _CURRENCY.sub("", folded(cell).translate(_MARKS)).removeprefix("'")
        for mark in f" '{self.grouping}":
            if mark in text and re.fullmatch(_GROUPED % re.escape(mark) + r"([.,]\d+)?", text):
                text = text.replace(mark, "")
        text = text.replace(",", ".")
        return float(text) if _NUMBER.fullmatch(text) and math.isfinite(float(text)) else UNREADABLE


def number_column(field: str, reading: Reading) -> NumberColumn:
    """Tell from the whole column whether ``1,234`` or ``1.234`` is a thousand or one and a bit."""
    two_ways = f"regexp_full_match(text, '{_TWO_WAYS}')"
    point, comma, line, example = reading.one_row(
        rf"""
        SELECT bool_or(NOT {two_ways} AND regexp_full_match(text, '[-+\d,]*\.\d+|{_GROUPED % ","}')),
            bool_or(NOT {two_ways} AND regexp_full_match(text, '[-+\d.]*,\d+|{_GROUPED % "[.]"}')),
            min(line) FILTER (doubtful), arg_min(text, line) FILTER (doubtful)
        FROM (
            SELECT trim({field}, ' $€£¥') AS text, min(line) AS line,
                {two_ways} AND (contains(text, ',') OR ?) AS doubtful
            FROM cells WHERE contains({field}, ',') OR contains({field}, '.') GROUP BY text
        )
        """,
        reading.report.format == "csv (;)",  # the mark of a country that writes a point between thousands
    )
    if line is not None and point == comma:
        raise invalid(
            f"The {field} {example!r} on line {line} could have a decimal mark or a thousands separator, and the rest "
            "of the column does not tell. Save the column without thousands separators and with a decimal point."
        )
    return NumberColumn(field, "" if point == comma else "," if point else ".")


def check_zeros(column: NumberColumn, reading: Reading) -> None:
    """Refuse ratings among which 0 seems to mean "not rated": it is most of them, and the others lie far above it."""
    commonest = reading.db.execute(
        "SELECT rating, count(*) AS n FROM cells WHERE rating IS NOT NULL GROUP BY ALL ORDER BY n DESC LIMIT 1000"
    )
    ratings, counts = np.array([(column.parse(text), count) for text, count in commonest.fetchall()]).reshape(-1, 2).T
    zeros, rated = int(counts[ratings == 0].sum()), ratings > 0
    if zeros > counts[np.isfinite(ratings)].sum() / 2 and np.count_nonzero(rated) > 1:
        if ratings[rated].max() <= 2 or np.average(ratings[rated], weights=counts[rated]) < 0.6 * ratings[rated].max():
            return
        choices = {
            "skip": "leave them out",
            "events": "store them as views",
            "ratings": "keep them as the lowest rating",
        }
        remedies = (remedy(purpose, "zeros", value) for value, purpose in choices.items())
        raise invalid(
            f"Most of the ratings ({zeros:,}) are 0, far below the rest, so 0 may mean 'not rated'.", *remedies
        )


def find_scale(column: NumberColumn, reading: Reading) -> Scale:
    """The smallest usual scale that holds nearly all the ratings."""
    held, total, low, high = np.zeros(len(USUAL_SCALES)), 0, math.inf, -math.inf
    reading.db.execute("SELECT rating, count(*) FROM cells WHERE rating IS NOT NULL GROUP BY rating")
    while rows := reading.db.fetchmany(100_000):
        ratings, counts = np.array([(column.parse(text), count) for text, count in rows]).T
        ratings, counts = ratings[np.isfinite(ratings)], counts[np.isfinite(ratings)]
        held += [counts[(ratings >= scale.low) & (ratings <= scale.high)].sum() for scale in USUAL_SCALES]
        total, low, high = total + counts.sum(), ratings.min(initial=low), ratings.max(initial=high)
    for scale, count in zip(USUAL_SCALES, held, strict=True):
        if count >= SHARE_ON_SCALE * total and (scale.low == 0 or low < 0):
            return scale
    raise invalid(
        f"The ratings in {reading.report.columns['rating']!r} run from {low:g} to {high:g}, which is no usual scale. "
        "Set FOLDIN_RATING_SCALE (such as 0..1000), or import counts as events.",
        remedy("read another column", "columns", "rating=COLUMN"),
    )
