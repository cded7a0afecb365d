"""CSV and its relatives.

DuckDB reads each block in which every line is one well-formed row. It cannot tell which line a row came from, so the
other blocks (empty lines, cells of several lines, stray quotes) go through the ``csv`` module, which can.
"""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

from foldin.ingest.formats.grid import Grid, Row, head_of, named_fields, usual_width
from foldin.ingest.formats.limits import MAX_LINE_CHARACTERS
from foldin.ingest.formats.table import Selection, joined_sql
from foldin.ingest.formats.text import TextFile
from foldin.ingest.scratch import Reading, sql_path, sql_text
from foldin_core.progress import Progress, unwatched

if TYPE_CHECKING:
    from _csv import Reader

FORMATS = {"::": "text (::)", "\t": "tsv", ";": "csv (;)", ",": "csv", "|": "text (|)", " ": "text (spaces)"}
UNIT_SEPARATOR = "\x1f"
"""Stands in for ``::``, because the ``csv`` module splits at one character only."""
SAMPLE_LINES = 1000
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))


class Splitter:
    """Splits blocks of lines into rows. A quoted cell may run on from one block into the next."""

    def __init__(self, delimiter: str, on_bad_quote: Callable[[int, str], None] = lambda line, text: None) -> None:
        self._delimiter = delimiter
        self.separator = UNIT_SEPARATOR if delimiter == "::" else delimiter
        self._on_bad_quote = on_bad_quote
        self.unfinished: list[str] = []
        self._next_line = 1

    def prepare(self, block: str) -> str:
        """Bring a block to where one character separates the cells."""
        if self._delimiter == " ":
            return re.sub(r"(?m)^ +|(?<! ) +$", "", block.replace("\t", " "))
        return block.replace(self._delimiter, self.separator)

    def split(self, first_line: int, block: str, *, last: bool = False) -> Iterator[Row]:
        lines = self.unfinished + [line + "\n" for line in block.split("\n")[:-1]]
        first_line -= len(self.unfinished)
        self.unfinished, self._next_line = [], first_line + len(lines)
        done = 0
        while done < len(lines):
            offset = done
            reader = self._reader(map(lines.__getitem__, range(offset, len(lines))))
            with suppress(csv.Error):
                for cells in reader:
                    if (end := offset + reader.line_num) > done + 1 and self._are_rows(lines[done:end], len(cells)):
                        break
                    yield first_line + done, cells
                    done = end
            stop = offset + reader.line_num
            if not last and stop == len(lines) and sum(map(len, lines[done:])) <= MAX_LINE_CHARACTERS:
                self.unfinished = lines[done:]
                return
            # A stray quote must cost one row, not all those up to the next quote.
            for at in range(done, stop):
                if (alone := self._split_alone(lines[at].rstrip("\n"))) is None:
                    self._on_bad_quote(first_line + at, lines[at])
                else:
                    yield first_line + at, alone
            done = stop

    def finish(self) -> Iterator[Row]:
        return self.split(self._next_line, "", last=True)

    def _are_rows(self, lines: list[str], cells: int) -> bool:
        """Whether two quotes that are just text have made one row of several, in a format that seldom quotes."""
        marks = {line.count(self.separator) for line in lines}
        return self.separator in (UNIT_SEPARATOR, "\t") and len(marks) == 1 and marks.pop() * len(lines) >= cells

    def _reader(self, lines: Iterator[str], escape: str | None = None) -> "Reader":
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True, escapechar=escape)

    def _split_alone(self, line: str) -> list[str] | None:
        """Allow for padding after a quote, quotes escaped with a backslash, and quotes that are just text."""
        unpadded = re.sub(rf'" +(?={re.escape(self.separator)}|$)', '"', line)
        for escape in (None, "\\"):
            with suppress(csv.Error):
                return next(self._reader(iter([unpadded]), escape))
        cells = line.split(self.separator)
        if self.separator in (UNIT_SEPARATOR, "\t") or not any(cell.count('"') % 2 for cell in cells):
            return cells
        return None


class DelimitedTable(Grid):
    def __init__(self, text: TextFile, reading: Reading) -> None:
        self._text = text
        start = "".join(block for _, block in islice(text.line_blocks(unwatched), 2))
        block = "\n".join(start.split("\n", SAMPLE_LINES)[:-1]) + "\n"
        heads = {delimiter: _head(block, delimiter) for delimiter in FORMATS if delimiter in block or delimiter == ","}
        delimiter = max(heads, key=lambda delimiter: _fitness(delimiter, heads[delimiter], reading))
        reading.report.format = FORMATS[delimiter]
        super().__init__(heads[delimiter], reading)
        self._splitter = Splitter(delimiter, self._skip_bad_quote)

    def load(self, selection: Selection, progress: Progress) -> None:
        for line, block in self._blocks(progress):
            if self._splitter.unfinished or not self._load_regular(line, block, selection):
                self._append(self._splitter.split(line, block), selection)
        self._append(self._splitter.finish(), selection)

    def _rows(self, progress: Progress) -> Iterator[Row]:
        for line, block in self._blocks(progress):
            yield from self._splitter.split(line, block)
        yield from self._splitter.finish()

    def _blocks(self, progress: Progress) -> Iterator[tuple[int, str]]:
        for line, block in self._text.line_blocks(progress):
            above = max(self._first_line - line, 0)
            block = block.split("\n", above)[-1]
            if block.strip() or self._splitter.unfinished:
                yield line + above, self._splitter.prepare(block)

    def _skip_bad_quote(self, line: int, text: str) -> None:
        self._reading.report.skip("a quote is not closed", [line], text)

    def _load_regular(self, first_line: int, block: str, selection: Selection) -> bool:
        """Load a block if each of its lines is one row that fits; otherwise load nothing and say so."""
        separator, db = self._splitter.separator, self._reading.db
        if "\n\n" in block or "\0" in block or ("  " if separator == " " else '  "') in block:
            return False
        path = self._reading.folder / "block.csv"
        path.write_bytes(block.encode())
        *columns, beyond = (f"c{at}" for at in range(len(self.names) + 1))
        cells = ", ".join(joined_sql([columns[at] for at in positions]) for positions in selection.values())
        types = ", ".join(f"{column}: 'VARCHAR'" for column in (*columns, beyond))
        (loaded,) = self._reading.one_row(
            f"""
            INSERT INTO cells SELECT ordinality + {first_line - 1}, {cells}
            FROM read_csv({sql_path(path)}, columns = {{{types}}}, delim = {sql_text(separator)}, quote = '"',
                escape = '"', header = false, auto_detect = false, null_padding = true, ignore_errors = true,
                parallel = false, hive_partitioning = false, buffer_size = {2**23}) WITH ORDINALITY
            WHERE {beyond} IS NULL AND (ascii(c0) BETWEEN 33 AND 126
                OR regexp_matches(concat({", ".join(columns)}), '[^\\s\\pZ]'))
            """
        )
        if loaded == block.count("\n"):
            return True
        db.execute(f"DELETE FROM cells WHERE line >= {first_line}")
        return False


def _head(block: str, delimiter: str) -> list[Row]:
    splitter = Splitter(delimiter)
    return head_of(splitter.split(1, splitter.prepare(block), last=True))


def _fitness(delimiter: str, head: Sequence[Row], reading: Reading) -> tuple[float, ...]:
    """How well a delimiter explains the first rows: by the header that it finds, then by an even width.

    Among equals the earlier in ``FORMATS`` wins, as the less likely to be part of a cell.
    """
    width, share = usual_width(head)
    named = max(named_fields(head, reading), default=0)
    if width < 2 and (named < 2 or delimiter == " "):
        return 0, 0, 0, delimiter == ","
    if delimiter == " ":  # spaces occur in titles and dates, so they must do better than any other mark
        share -= 0.3
    wide_enough = width > 2 or reading.kind != "ratings"
    return named if named > 1 else 0, wide_enough * round(share, 1), min(width, 3)
