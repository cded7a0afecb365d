"""Times: Unix times and ISO 8601 in bulk, and the other usual spellings one by one."""

import re
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

from foldin.clock import SECOND
from foldin.ingest.cells import folded, is_missing
from foldin.ingest.options import DateOrder
from foldin.ingest.report import invalid
from foldin.ingest.scratch import Reading
from foldin.rules import MILLISECONDS_FROM, NO_TIME

UNREADABLE = NO_TIME + 1
MYSQL_NO_DATE = "0000-00-00"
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
    r" *(?P<before>[上下]午)? *(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"\s*(?:(?P<half>[ap])\.?m\b\.?)?\s*(?P<zone>[a-z]{1,4}\b)?"
    r"\s*(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?(?:\s*\([a-z ]+\))?"
)
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)(?:t?(\d\d)(\d\d)(\d\d)(z|[-+]\d{4})?)?")
_GROUPED_SECONDS = re.compile(r"\d{1,3}([,. '])\d{3}(\1\d{3}){1,3}")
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
        day, clock = r"\d{4}-\d\d-\d\d", r"[T ]\d\d:\d\d:\d\d(\.\d+)?"
        return rf"""CASE
            WHEN regexp_full_match(timestamp, '{day}({clock}(Z| UTC|\+00(:00)?)?|[T ]\d\d:\d\d)?')
                THEN epoch_us(try_cast(timestamp AS TIMESTAMP))
            WHEN regexp_full_match(timestamp, '{day}{clock}[-+]\d\d(:\d\d)?')
                THEN epoch_us(try_cast(timestamp AS TIMESTAMPTZ))
            ELSE {self.number_sql} END"""

    def parse(self, cell: str) -> int:
        text = folded(cell)
        try:
            return _parse(text, self.order) if len(text) < 100 else UNREADABLE
        except (ValueError, KeyError, OverflowError):
            return NO_TIME if is_missing(text) or text.startswith(MYSQL_NO_DATE) else UNREADABLE


def time_column(reading: Reading, *, exact: bool) -> TimeColumn:
    """Tell from the whole column what its numbers count, and whether the day or the month comes first."""
    number = "nullif(coalesce(try_cast(timestamp AS DOUBLE), try_cast(trim(timestamp) AS DOUBLE)), 'NaN')"
    compact = f"({number} BETWEEN 19000101 AND 21000101 OR {number} BETWEEN 19000101e6 AND 21000101e6)"
    day_number = f"{number} BETWEEN 30000 AND 60000"  # 1982 to 2064
    numbers, texts, compacts, day_numbers = reading.one_row(
        f"SELECT count({number}), count(timestamp) - count({number}), count_if({compact}), count_if({day_number}) "
        "FROM cells"
    )
    if not numbers:  # a cast that fails is slow
        number_sql = "NULL::BIGINT"
    elif 2 * compacts > numbers:
        reading.report.notes.append("The times were read as year, month and day written without separators.")
        number_sql = f"epoch_us(try_strptime(try_cast({number} AS BIGINT)::VARCHAR, ['%Y%m%d', '%Y%m%d%H%M%S']))"
    elif day_numbers > 0.9 * numbers and not exact:
        reading.report.notes.append("The times were read as a spreadsheet's day numbers.")
        number_sql = f"try_cast(round(({number} - {SPREADSHEET_EPOCH}) * 86400) * {SECOND} AS BIGINT)"
    else:  # seconds, or by their size milliseconds, microseconds or nanoseconds
        units = (f"WHEN abs({number}) < {MILLISECONDS_FROM * 1000**step} THEN {1e6 / 1000**step}" for step in range(4))
        number_sql = f"try_cast({number} * CASE {' '.join(units)} END AS BIGINT)"
    order = reading.options.date_order or (_date_order(reading) if texts else None)
    return TimeColumn(number_sql, order, bool(texts))


def _date_order(reading: Reading) -> DateOrder | None:
    rows = reading.db.execute(
        f"""
        SELECT CASE WHEN a > 12 THEN 'dmy' WHEN b > 12 THEN 'mdy' ELSE 'either' END,
            min(line), arg_min(timestamp, line), max(c) <= 31 AND count(DISTINCT c) > count(DISTINCT a)
        FROM (
            SELECT line, timestamp, regexp_extract(timestamp, '{_YEAR_LAST_SQL}', ['a', 'b', 'c']) AS parts,
                try_cast(parts['a'] AS INTEGER) AS a, try_cast(parts['b'] AS INTEGER) AS b,
                try_cast(parts['c'] AS INTEGER) AS c
            FROM (
                SELECT min(line) AS line, arg_min(timestamp, line) AS timestamp FROM cells
                WHERE timestamp NOT LIKE '____-__-__%' GROUP BY split_part(cells.timestamp, ':', 1)
            )
        ) WHERE a <> b AND least(a, b) BETWEEN 1 AND 12 AND greatest(a, b) <= 31 GROUP BY ALL
        """
    ).fetchall()
    seen = {order: f"{text.strip()!r} on line {line}" for order, line, text, _ in rows}
    remedy = "Say which with --date-order dmy or mdy (?date_order=)."
    if "dmy" in seen and "mdy" in seen:
        raise invalid(f"The date {seen['dmy']} has the day first, but {seen['mdy']} has the month first. {remedy}")
    if any(order == "dmy" and years_change_faster_than_days for order, *_, years_change_faster_than_days in rows):
        raise invalid(
            f"The date {seen['dmy']} could have the day or the year first. "
            "Write years with four digits, or give --date-order dmy (?date_order=)."
        )
    orders: tuple[tuple[DateOrder, str], ...] = (("dmy", "day"), ("mdy", "month"))
    for order, first in orders:
        if order in seen:
            reading.report.notes.append(f"Dates were read with the {first} first, as {seen[order]} shows.")
            return order
    if seen:
        raise invalid(f"The date {seen['either']} could have the day or the month first. {remedy}")
    return None


def _parse(text: str, order: DateOrder | None) -> int:
    if ":" not in text:
        if _GROUPED_SECONDS.fullmatch(text):
            number = int(re.sub(r"\D", "", text))
            return number * (SECOND if number < MILLISECONDS_FROM else 1000)
        if not (compact := _COMPACT.fullmatch(text)):
            return _day(text, order)
        text = "{}-{}-{} {}:{}:{} {}".format(*compact.groups("00")[:6], compact[7] or "")
    # Days and times of day each repeat far more often than the two together, so they are cached apart.
    start = len(text[: text.index(":")].rstrip("0123456789").rstrip("上下午 "))
    time_of_day, after = _clock(text[start:])
    return _day(text[:start] + after, order) + time_of_day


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


@lru_cache(maxsize=2**17)
def _clock(text: str) -> tuple[int, str]:
    """The time of day that a text starts with, in UTC, and the rest of the text."""
    clock = _CLOCK.match(text)
    if clock is None:
        raise ValueError(text)
    before, hour, minute, second, fraction, half, zone, sign, zone_hours, zone_minutes = clock.groups("")
    hours, minutes, seconds = int(hour), int(minute), int(second or 0)
    if hours > (12 if half or before else 23) or minutes > 59 or seconds > 60:
        raise ValueError(hour)
    if half or before:
        hours = hours % 12 + (12 if half == "p" or before == "下午" else 0)
    offset = 60 * _ZONES[zone] if zone else 0
    if sign:
        offset = int(f"{sign}1") * (60 * int(zone_hours) + int(zone_minutes or 0))
    micros = ((hours * 60 + minutes - offset) * 60 + seconds) * SECOND + int(fraction[:6].ljust(6, "0"))
    return micros, f" {text[clock.end() :]}"
