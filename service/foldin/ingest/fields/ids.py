"""Ids and event types: each distinct spelling is checked once, however many rows hold it."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from foldin.ingest.cells import NO_ID, bare_text, is_missing, looks_numeric
from foldin.ingest.formats.table import NOT_AN_ID, Table
from foldin.ingest.names import event_type_of, plain
from foldin.ingest.refusal import invalid, remedy
from foldin.ingest.report import LISTED_LINES, shorten
from foldin.ingest.scratch import Reading
from foldin.rules import CONTROL_CHARACTERS, MAX_ID_LENGTH, RESERVED_IDS

CONTROL = re.compile(f"[{CONTROL_CHARACTERS}]")
_QUOTED = re.compile(r'\s*"+[^"]+"+\s*')
ROUNDED = re.compile(r"\d[.,]\d+[eE]\+\d\d")
LEFT_OUT = "its type is left out"
_LISTED_TYPES = 100


class BadCell(ValueError):
    """A cell that makes its row bad. The message is the cause."""


@dataclass(frozen=True)
class Vocabulary:
    """The clean values of one column. The table ``{field}_codes`` gives each spelling its position among them."""

    field: str
    values: list[str]
    row_counts: NDArray[np.int64]
    causes: list[str]
    """What is wrong with the spellings whose codes are -1, -2 and so on."""

    @property
    def join_sql(self) -> str:
        return f"JOIN {self.field}_codes ON coalesce(cells.{self.field}, '') = {self.field}_codes.spelling"

    def skip_bad_rows(self, reading: Reading) -> None:
        for code, count, lines, example in reading.db.execute(
            f"""SELECT code, count(*), min(line, {LISTED_LINES}), arg_min(spelling, line)
            FROM cells {self.join_sql} WHERE code < 0 GROUP BY code"""
        ).fetchall():
            reading.report.skip(self.causes[~code], lines, example, count)


def read_ids(field: str, header: str, table: Table, reading: Reading) -> Vocabulary:
    spellings, counts = _distinct(field, reading)
    words = (text for text in spellings if not (text.isdecimal() or looks_numeric(text.strip())))
    is_numbered = any(looks_numeric(text.strip()) for text in spellings[:20]) and all(
        is_missing(word) or word == header for word in words
    )
    quoted = [bool(_QUOTED.fullmatch(text)) for text in spellings[:20]]
    are_quoted = not table.exact and 2 * sum(quoted) > len(quoted)
    if are_quoted:
        reading.report.notes.append(f"The quotes that a spreadsheet left around each {field} were taken off.")

    def clean(text: str) -> str:
        if are_quoted and _QUOTED.fullmatch(text):
            text = text.strip().strip('"')
        if text.isdecimal() and len(text) <= MAX_ID_LENGTH:
            return text
        if not table.exact:
            text = bare_text(text)
            if text in NO_ID or (is_numbered and is_missing(text)):
                text = ""
            elif ROUNDED.fullmatch(text):
                raise BadCell(f"{field} was rounded by a spreadsheet; export the column as text")
            elif text == header and table.has_header:
                raise BadCell("the header is repeated")
        return "" if field == "order_id" and not text else _checked_id(field, text, exact=table.exact)

    return _encode(field, spellings, counts, clean, reading)


def read_list_ids(reading: Reading) -> Vocabulary:
    """A wrong one must not cost the event."""
    return _encode("list_id", *_distinct("list_id", reading), str.strip, reading)


def read_types(header: str, reading: Reading) -> Vocabulary:
    """Refuses a file with a type that is unknown, so that no kind of event is lost unnoticed."""
    options, (spellings, counts), unknown = reading.options, _distinct("type", reading), Counter[str]()
    chosen = {plain(name): kind.lower() for name, kind in options.types.items()}
    kinds = {}
    for text, count in zip(spellings, counts.tolist(), strict=True):
        if text.strip() and text != header:
            kinds[text] = chosen.get(plain(text), event_type_of(text.strip(), options.event_types))
            if kinds[text] is None and not is_missing(text):
                unknown[shorten(text)] += count
    if unknown:
        names = dict(unknown.most_common(_LISTED_TYPES))
        raise invalid(
            f"Nothing was imported, as {len(unknown):,} of the types of event are unknown: "
            f"{', '.join(f'{name!r} ({count:,})' for name, count in names.items())}. "
            f"The known ones are {', '.join(sorted(options.event_types))}; FOLDIN_EVENT_WEIGHTS adds more.",
            remedy("say what each is, or with nothing to leave it out", "types", "=TYPE,".join(names) + "=TYPE"),
            unknown_types=names,
        )
    reading.report.types = {
        shorten(text): kind for text, kind in islice(kinds.items(), _LISTED_TYPES) if kind is not None
    }

    def clean(text: str) -> str:
        if kinds.get(text) == "":
            raise BadCell(LEFT_OUT)
        if kind := kinds.get(text) or (options.event_type or "").lower():
            return kind
        raise BadCell("type is missing")

    return _encode("type", spellings, counts, clean, reading)


def without_float_suffix(field: str, ids: list[str], table: Table, reading: Reading) -> list[str]:
    """A data frame with a gap in a column of whole numbers writes every one of them like ``17850.0``."""
    given = list(filter(None, ids))
    match = re.fullmatch(r"-?\d+([.,]0+)", given[0]) if given and not table.exact else None
    if not match or not all(map(re.compile(r"-?\d+" + re.escape(match[1])).fullmatch, given)):
        return ids
    reading.report.notes.append(
        f"Every {field} is written like {match[0]}, which was read as {match[0][: match.start(1)]}."
    )
    return [text.removesuffix(match[1]) for text in ids]


def _checked_id(field: str, text: str, *, exact: bool) -> str:
    if not text:
        raise BadCell(f"{field} is missing")
    if exact and text.startswith(NOT_AN_ID):
        raise BadCell(f"{field} is neither text nor a whole number")
    if len(text) > MAX_ID_LENGTH:
        raise BadCell(f"{field} is longer than {MAX_ID_LENGTH} characters")
    if text in RESERVED_IDS:
        raise BadCell(f"{field} is '.' or '..'")
    if CONTROL.search(text):
        raise BadCell(f"{field} holds a control character")
    return text


def _distinct(field: str, reading: Reading) -> tuple[list[str], NDArray[np.int64]]:
    query = f"SELECT coalesce({field}, '') AS spelling, count(*) AS n FROM cells GROUP BY ALL ORDER BY min(line)"
    found = reading.db.execute(query).fetchnumpy()
    return found["spelling"].tolist(), np.asarray(found["n"], dtype=np.int64)


def _encode(
    field: str, spellings: Sequence[str], counts: NDArray[np.int64], clean: Callable[[str], str], reading: Reading
) -> Vocabulary:
    values: dict[str, int] = {}
    causes: dict[str, int] = {}

    def code_of(spelling: str) -> int:
        try:
            return values.setdefault(clean(spelling), len(values))
        except BadCell as bad:
            return ~causes.setdefault(str(bad), len(causes))

    codes = np.fromiter(map(code_of, spellings), np.int32, len(spellings))
    reading.db.execute(f"CREATE TABLE {field}_codes (spelling VARCHAR, code INTEGER)")
    reading.append(f"{field}_codes", [spellings, codes])
    good = codes >= 0
    row_counts = np.bincount(codes[good], counts[good], len(values)).astype(np.int64)
    return Vocabulary(field, list(values), row_counts, list(causes))
