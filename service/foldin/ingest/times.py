"""Times: Unix times and ISO 8601 in bulk, and the other usual spellings one by one."""

import re
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

from foldin.ingest.cells import is_missing
from foldin.ingest.options import DateOrder
from foldin.ingest.report import invalid
from foldin.ingest.scratch import Reading
from foldin.rules import MILLISECONDS_FROM, NO_TIME

UNREADABLE = NO_TIME + 1
SECOND = 1_000_000
DAY = 86_400 * SECOND
EPOCH = date(1970, 1, 1).toordinal()
SPREADSHEET_EPOCH = 25_569
"""The start of 1970 in a spreadsheet's count of days."""

_MONTH_NAMES = (
    "january janvier januar enero",
    "february février februar febrero",
    "march mars märz mrz marzo",
    "april avril abril",
    "may mai mayo",
    "june juin juni junio",
    "july juillet juli julio",
    "august août agosto",
    "september septembre septiembre",
    "october octobre oktober octubre",
    "november novembre noviembre",
    "december décembre dezember diciembre",
)
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "ut": 0, "est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8}
_ZONES |= {"pdt": -7, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}  # CST, BST and IST each name several
_CLOCK = re.compile(
    r"(?P<before>[上下]午)?\s*(?<!\d)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"\s*(?:(?P<half>[ap])\.?m\b\.?)?\s*(?P<zone>[a-z]{1,4}\b)?"
    r"\s*(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?(?:\s*\([a-z ]+\))?"
)
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)(?:t?(\d\d)(\d\d)(\d\d)(z|[-+]\d{4})?)?")
_FILLER = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th|t)\b|\b(at|of|de)\b|[年月日]")
_YEAR_LAST_SQL = r"^[\s\pZ]*(?:[A-Za-z]+,? )?(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d\d|\d{4})(?:\D|$)"


@dataclass(frozen=True)
class TimeColumn:
    number_sql: str
    """What a cell that is a number means."""
    order: DateOrder | None
    has_text: bool
    field = "timestamp"

    @property
    def sql(self) -> str:
        """The microseconds in a plainly written cell; NULL leaves the cell to ``parse``."""
        if not self.has_text:
            return self.number_sql
        # DuckDB's cast takes 01-02-03 for the year 1 and drops a trailing PM, so it sees only what is surely ISO.
        iso = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?Z?)?)?"
        return (
            f"CASE WHEN regexp_full_match(timestamp, '{iso}') THEN epoch_us(try_cast(timestamp AS TIMESTAMP)) "
            f"ELSE {self.number_sql} END"
        )

    def parse(self, cell: str) -> int:
        text = cell.strip().lower()
        if is_missing(text) or text.startswith("0000-00-00"):  # MySQL's missing date
            return NO_TIME
        try:
            return _parse(text, self.order) if len(text) < 100 else UNREADABLE
        except (ValueError, KeyError, OverflowError):
            return UNREADABLE


def time_column(reading: Reading, *, exact: bool) -> TimeColumn:
    """Tell from the whole column what its numbers count, and whether the day or the month comes first."""
    low, high, texts = reading.one_row(
        """SELECT min(number), max(number), count(timestamp) - count(number)
        FROM (SELECT timestamp, try_cast(timestamp AS DOUBLE) AS number FROM cells)"""
    )
    number = "try_cast(timestamp AS DOUBLE)"
    if low is not None and any(19_000_101 * scale <= low <= high < 21_000_101 * scale for scale in (1, 10**6)):
        reading.report.notes.append("The times were read as year, month and day written without separators.")
        number_sql = f"epoch_us(try_strptime(try_cast({number} AS BIGINT)::VARCHAR, ['%Y%m%d', '%Y%m%d%H%M%S']))"
    elif low is not None and not exact and 30_000 <= low <= high < 60_000:
        reading.report.notes.append("The times were read as a spreadsheet's day numbers.")
        number_sql = f"try_cast(({number} - {SPREADSHEET_EPOCH}) * 86400 AS BIGINT) * {SECOND}"
    else:
        steps = (f"WHEN abs({number}) < {MILLISECONDS_FROM * 1000**step} THEN {1e6 / 1000**step}" for step in range(4))
        unit = "1e6" if low is not None and max(-low, high) < MILLISECONDS_FROM else f"CASE {' '.join(steps)} END"
        number_sql = f"try_cast({number} * {unit} AS BIGINT)"
    order = reading.options.date_order or (_date_order(reading) if texts else None)
    return TimeColumn(number_sql, order, bool(texts))


def _date_order(reading: Reading) -> DateOrder | None:
    rows = reading.db.execute(
        f"""
        SELECT CASE WHEN a > 12 THEN 'dmy' WHEN b > 12 THEN 'mdy' ELSE 'either' END,
            min(line), arg_min(timestamp, line)
        FROM (
            SELECT line, timestamp, regexp_extract(timestamp, '{_YEAR_LAST_SQL}', ['a', 'b']) AS parts,
                try_cast(parts['a'] AS INTEGER) AS a, try_cast(parts['b'] AS INTEGER) AS b
            FROM cells WHERE timestamp NOT LIKE '____-__-__%'
        ) WHERE a <> b AND least(a, b) BETWEEN 1 AND 12 AND greatest(a, b) <= 31 GROUP BY ALL
        """
    ).fetchall()
    seen = {order: f"{text.strip()!r} on line {line}" for order, line, text in rows}
    remedy = "Say which with --date-order dmy or mdy (?date_order=)."
    if "dmy" in seen and "mdy" in seen:
        raise invalid(f"The date {seen['dmy']} has the day first, but {seen['mdy']} has the month first. {remedy}")
    orders: tuple[tuple[DateOrder, str], ...] = (("dmy", "day"), ("mdy", "month"))
    for order, first in orders:
        if order in seen:
            reading.report.notes.append(f"Dates were read with the {first} first, as {seen[order]} shows.")
            return order
    if seen:
        raise invalid(f"The date {seen['either']} could have the day or the month first. {remedy}")
    return None


def _parse(text: str, order: DateOrder | None) -> int:
    if compact := _COMPACT.fullmatch(text):
        text = "{}-{}-{} {}:{}:{} {}".format(*compact.groups("00")[:6], compact[7] or "")
    if ":" not in text:
        return _day(text, order)
    clock = _CLOCK.search(text)
    if clock is None:
        raise ValueError(text)
    return _day(f"{text[: clock.start()]} {text[clock.end() :]}", order) + _time_of_day(*clock.groups(""))


@lru_cache(maxsize=2**16)
def _day(text: str, order: DateOrder | None) -> int:
    parts = re.findall(r"[^-/.,\s]+", _FILLER.sub(" ", text))
    first, second, third = parts
    if len(first) == 4 and first.isdecimal():
        year, month, day = parts
    elif first.isalpha() or (not second.isalpha() and order == "mdy"):
        month, day, year = parts
    elif second.isalpha() or order == "dmy" or int(first) == int(second):
        day, month, year = parts
    else:
        raise ValueError(text)
    if len(year) not in (2, 4):
        raise ValueError(third)
    full_year = int(year) if len(year) == 4 else 1969 + (int(year) - 69) % 100  # POSIX: 69 to 99 are the 1900s
    return (date(full_year, _month(month), int(day)).toordinal() - EPOCH) * DAY


def _month(text: str) -> int:
    if text.isdecimal():
        return int(text)
    (month,) = (n for n, names in enumerate(_MONTH_NAMES, 1) if len(text) >= 3 and f" {text}" in f" {names}")
    return month


def _time_of_day(*parts: str) -> int:
    before, hour, minute, second, fraction, half, zone, sign, zone_hours, zone_minutes = parts
    hours, minutes, seconds = int(hour), int(minute), int(second or 0)
    if hours > (12 if half or before else 23) or minutes > 59 or seconds > 60:
        raise ValueError(hour)
    if half or before:
        hours = hours % 12 + (12 if half == "p" or before == "下午" else 0)
    offset = 60 * _ZONES[zone] if zone else 0
    if sign:
        offset = int(f"{sign}1") * (60 * int(zone_hours) + int(zone_minutes or 0))
    return ((hours * 60 + minutes - offset) * 60 + seconds) * SECOND + int(fraction[:6].ljust(6, "0"))
