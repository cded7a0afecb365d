"""Reading one time as Unix microseconds, by the same rules for requests and files. What is none raises ValueError.

dateutil would guess where these refuse (a missing day, an unknown zone, day against month), and is ten times slower.
"""

import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache
from typing import Literal

from foldin.clock import SECOND, from_datetime

DateOrder = Literal["dmy", "mdy"]

MILLISECONDS_FROM, MICROSECONDS_FROM, NANOSECONDS_FROM, TOO_LARGE = 10**11, 10**14, 10**17, 2**63
"""A Unix time's size tells its unit: in the next coarser one, each of these would lie past the year 5000."""
COMPACT_DATES = ((19000101, 21000101), (19000101_000000, 21000101_000000))
"""Numbers in these ranges are dates written without separators, if the calendar has them."""

DAY = 86_400 * SECOND
EPOCH = date(1970, 1, 1).toordinal()
_LONGEST_TEXT = 100
_NUMBER = re.compile(r"-?\d+(\.\d+)?", re.ASCII)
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


def from_number(number: float) -> int:
    size = abs(number)
    if not size < TOO_LARGE:
        raise ValueError(number)
    if any(low <= number <= high for low, high in COMPACT_DATES) and number == int(number):
        with suppress(ValueError):
            return _spelled_out(str(int(number)), None)
    if size >= NANOSECONDS_FROM:
        return int(number) // 1000
    return round(number * (SECOND if size < MILLISECONDS_FROM else 1000 if size < MICROSECONDS_FROM else 1))


def from_text(text: str, order: DateOrder | None = None) -> int:
    """Without an ``order``, a date such as 01/02/2024 is refused."""
    if len(text) >= _LONGEST_TEXT:
        raise ValueError
    if number := _NUMBER.fullmatch(text):
        return from_number(float(text) if number[1] else int(text))
    try:
        with suppress(ValueError):
            return from_datetime(datetime.fromisoformat(text))
        return _spelled_out(unicodedata.normalize("NFKC", text).strip().lower(), order)
    except (KeyError, OverflowError) as error:
        raise ValueError from error


def _spelled_out(text: str, order: DateOrder | None) -> int:
    if ":" not in text:
        if _GROUPED_SECONDS.fullmatch(text):
            return from_number(int(re.sub(r"\D", "", text)))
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
