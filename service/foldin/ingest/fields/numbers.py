"""Ratings, values and prices: how the column writes its numbers, and which scale its ratings are on."""

import math
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from foldin.ingest.cells import folded, is_missing
from foldin.ingest.refusal import invalid, remedy
from foldin.ingest.scratch import Reading
from foldin.rules import Scale
from foldin_core.arrays import Doubles

_BOUNDS = (-1, 1), (0, 5), (-2, 2), (0, 10), (-5, 5), (0, 20), (-10, 10), (0, 100), (-100, 100)
USUAL_SCALES = [Scale(*bounds) for bounds in _BOUNDS]
SHARE_ON_SCALE = 0.99
MISSING, UNREADABLE = -math.inf, math.nan
"""What a cell that holds no number is read as."""

_GROUPED = r"[-+]?[1-9]\d{0,2}(%s\d{3})+"
_TWO_WAYS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_MONEY = "[$€£¥₹₩₽]|usd|eur|gbp|cad|aud|nzd|chf|jpy|cny|inr|brl|mxn|sek|nok|dkk|pln|czk|huf|rub|krw|try|zar|sgd|hkd"
_MONEY += r"|ron|uah|ils|aed|sar|thb|idr|myr|php|twd|vnd|ars|clp|r\$|us\$|zł|kč|kr"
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


def rating_counts(reading: Reading) -> tuple[Doubles, Doubles]:
    """The ratings that occur, and how often. Rounding keeps them few where they are measurements."""
    found: Counter[float] = Counter()
    for text, count in reading.rows("SELECT rating, count(*) FROM cells WHERE rating IS NOT NULL GROUP BY rating"):
        if math.isfinite(rating := NumberColumn("rating").parse(text)):
            found[float(f"{rating:.4g}")] += count
    return np.array(list(found), float), np.array(list(found.values()), float)


def unrated_mark(ratings: Doubles, counts: Doubles, reading: Reading) -> int:
    """What stands for "not rated" if anything does: 0, or a lone -1. Asks where the ratings lie far above it."""
    rated, top = ratings > 0, ratings.max(initial=0)
    mark = -1 if top > 2 and ratings[~rated].tolist() == [-1] else 0
    marked, lowest = int(counts[ratings == mark].sum()), counts[rated & (ratings <= top / 5)].sum()
    stands_out = marked > min(counts.sum() / 2, 20 + 3 * lowest) and top > 2 and ratings.min() == 0 and rated.sum() > 1
    is_far_below = mark or (stands_out and np.average(ratings[rated], weights=counts[rated]) >= 0.6 * top)
    if is_far_below and marked > (1 - SHARE_ON_SCALE) * counts.sum() and not reading.options.zeros:
        raise invalid(
            f"Many of the ratings ({marked:,}) are {mark}, far below the rest, so {mark} may mean 'not rated'.",
            remedy("leave them out", "zeros", "skip"),
            remedy("store them as views", "zeros", "events"),
            remedy("keep them as the lowest rating", "zeros", "ratings"),
        )
    return mark


def find_scale(ratings: Doubles, counts: Doubles, reading: Reading) -> Scale:
    """The smallest usual scale that holds nearly all the ratings."""
    low, high = ratings.min(initial=math.inf), ratings.max(initial=-math.inf)
    for scale in USUAL_SCALES:
        held = counts[(ratings >= scale.low) & (ratings <= scale.high)].sum()
        if held >= SHARE_ON_SCALE * counts.sum() and (scale.low == 0 or low < 0):
            return scale
    raise invalid(
        f"The ratings in {reading.report.columns['rating']!r} run from {low:g} to {high:g}, which is no usual scale. "
        "Set FOLDIN_RATING_SCALE (such as 0..1000), or import counts as events.",
        remedy("read another column", "columns", "rating=COLUMN"),
    )
