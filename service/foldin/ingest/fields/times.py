"""A column of times: Unix times and ISO 8601 in bulk, and the other spellings one by one."""

from dataclasses import dataclass

from foldin import times
from foldin.clock import SECOND
from foldin.ingest.cells import folded, is_missing, looks_numeric
from foldin.ingest.refusal import invalid, remedy
from foldin.ingest.scratch import Reading
from foldin.rules import NO_TIME
from foldin.times import DateOrder

UNREADABLE = NO_TIME + 1
MYSQL_NO_DATE = "0000-00-00"
SPREADSHEET_EPOCH = 25_569
"""The start of 1970 in a spreadsheet's count of days."""

_ORDERS: tuple[tuple[DateOrder, str], ...] = (("dmy", "day"), ("mdy", "month"))
_YEAR_LAST_SQL = r"^[\s\pZ]*(?:[A-Za-z]+,? )?(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d\d|\d{4})(?:\D|$)"


@dataclass(frozen=True)
class TimeColumn:
    number_sql: str
    """What a cell that is a number means."""
    order: DateOrder | None
    has_text: bool
    is_compact: bool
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
        if self.is_compact and looks_numeric(cell.strip()):  # `sql` has found that it is no date
            return UNREADABLE
        try:
            return times.from_text(cell, self.order)
        except ValueError:
            text = folded(cell)
            return NO_TIME if is_missing(text) or text.startswith(MYSQL_NO_DATE) else UNREADABLE


def time_column(reading: Reading, *, exact: bool) -> TimeColumn | None:
    """Tell from the whole column what its numbers count, and which way its dates run. None if it holds no times."""
    number = "nullif(coalesce(try_cast(timestamp AS DOUBLE), try_cast(trim(timestamp) AS DOUBLE)), 'NaN')"
    compact = " OR ".join(f"{number} BETWEEN {low} AND {high}" for low, high in times.COMPACT_DATES)
    day_number = f"{number} BETWEEN 30000 AND 60000"  # 1982 to 2064
    numbers, texts, compacts, day_numbers, largest = reading.one_row(
        f"SELECT count({number}), count(timestamp) - count({number}), count_if({compact}), count_if({day_number}), "
        f"max(abs({number})) FROM cells"
    )
    if numbers > texts and largest < 30_000:
        column = reading.report.columns.pop("timestamp")
        reading.report.notes.append(f"The numbers in {column!r} are too small to be times, and were not used.")
        return None
    is_compact = bool(numbers) and 2 * compacts > numbers
    if not numbers:  # a cast that fails is slow
        number_sql = "NULL::BIGINT"
    elif is_compact:
        reading.report.notes.append("The times were read as year, month and day written without separators.")
        number_sql = f"epoch_us(try_strptime(try_cast({number} AS BIGINT)::VARCHAR, ['%Y%m%d', '%Y%m%d%H%M%S']))"
    elif day_numbers > 0.9 * numbers and not exact:
        reading.report.notes.append("The times were read as a spreadsheet's day numbers.")
        number_sql = f"try_cast(round(({number} - {SPREADSHEET_EPOCH}) * 86400) * {SECOND} AS BIGINT)"
    else:  # `times.from_number` in bulk. A double is too coarse for nanoseconds
        number_sql = f"""CASE
            WHEN abs({number}) < {times.MILLISECONDS_FROM} THEN ({number} * {SECOND})::BIGINT
            WHEN abs({number}) < {times.MICROSECONDS_FROM} THEN ({number} * 1000)::BIGINT
            WHEN abs({number}) < {times.NANOSECONDS_FROM} THEN try_cast(timestamp AS BIGINT)
            ELSE try_cast(timestamp AS BIGINT) // 1000 END"""
    order = reading.options.date_order or (_date_order(reading) if texts else None)
    return TimeColumn(number_sql, order, bool(texts), is_compact)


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
    either = [remedy(f"read the {first} first", "date_order", order) for order, first in _ORDERS]
    if "dmy" in seen and "mdy" in seen:
        raise invalid(f"The date {seen['dmy']} has the day first, but {seen['mdy']} has the month first.", *either)
    if any(order == "dmy" and years_change_faster_than_days for order, *_, years_change_faster_than_days in rows):
        cause = f"The date {seen['dmy']} could have the day or the year first. Write years with four digits."
        raise invalid(cause, either[0])
    for order, first in _ORDERS:
        if order in seen:
            reading.report.notes.append(f"Dates were read with the {first} first, as {seen[order]} shows.")
            return order
    if seen:
        raise invalid(f"The date {seen['either']} could have the day or the month first.", *either)
    return None
