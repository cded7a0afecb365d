"""Rows of untyped cells, from delimited text or a sheet: where the header is, and which rows fit under it."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, takewhile

import numpy as np

from foldin.ingest.cells import looks_like_time, looks_numeric
from foldin.ingest.formats.limits import check_width
from foldin.ingest.formats.table import SAMPLE_ROWS, Selection, Table
from foldin.ingest.names import plain, usual_names
from foldin.ingest.refusal import invalid
from foldin.ingest.report import shorten
from foldin.ingest.scratch import Reading
from foldin_core.progress import Progress

Row = tuple[int, list[str]]
"""A line number and the cells that start on that line."""
HEADER_WITHIN = 40
"""Rows that are not empty."""


class Grid(Table):
    def __init__(self, head: Sequence[Row], reading: Reading) -> None:
        if not head:
            raise invalid("The file is empty.")
        self._reading = reading
        start, self.has_header = _find_start(head, reading)
        body = head[start + self.has_header :]
        if self.has_header:
            names = [name.strip() for name in head[start][1]]
            while not names[-1]:
                names.pop()
        else:
            names = [""] * _data_width(body)
        check_width(len(names))
        self.names = [name or f"column {at}" for at, name in enumerate(names, 1)]
        self.sample = [(cells + [""] * len(names))[: len(names)] for _, cells in body]
        self._first_line = head[start][0] + self.has_header
        if start:
            reading.report.notes.append(f"The text above line {head[start][0]} was taken as a title and not read.")

    @abstractmethod
    def _rows(self, progress: Progress) -> Iterator[Row]:
        """Every row from the first line of data on."""

    def load(self, selection: Selection, progress: Progress) -> None:
        self._append(self._rows(progress), selection)

    def records(self, progress: Progress) -> Iterator[Row]:
        return self._fitting(self._rows(progress))

    def _append(self, rows: Iterable[Row], selection: Selection) -> None:
        fitting = self._fitting(rows)
        while batch := list(islice(fitting, 20_000)):
            columns = [[" ".join([cells[at] for at in own]) for _, cells in batch] for own in selection.values()]
            self._reading.append("cells", [np.array([line for line, _ in batch]), *columns])

    def _fitting(self, rows: Iterable[Row]) -> Iterator[Row]:
        width = len(self.names)
        for line, cells in rows:
            if not "".join(cells).strip():
                continue
            if len(cells) < width:
                cells += [""] * (width - len(cells))
            elif self.takes_the_rest:
                cells[width - 1 :] = [re.sub(r",(?!\d{3}\b)", ", ", ",".join(filter(None, cells[width - 1 :])))]
            elif len(cells) > width and "".join(cells[width:]).strip():
                cause = f"more than {width} cells, as when a cell holds the delimiter and is not quoted"
                self._reading.report.skip(cause, [line], " | ".join(map(shorten, cells[:20])))
                continue
            yield line, cells


def head_of(rows: Iterable[Row]) -> list[Row]:
    return list(islice((row for row in rows if "".join(row[1]).strip()), SAMPLE_ROWS))


def usual_width(rows: Sequence[Row]) -> tuple[int, float]:
    """The commonest number of cells, and the share of the rows that have it."""
    counts = Counter(len(cells) for _, cells in rows)
    width = max(counts, key=lambda width: (counts[width], width), default=0)
    return width, counts[width] / max(len(rows), 1)


def named_fields(head: Sequence[Row], reading: Reading) -> list[int]:
    """For each row that could be the header, how many fields it names."""
    names = {name: field for name, (field, _) in usual_names(reading.kind).items()}
    names |= {plain(name): field for name, field in _given_names(reading).items()}
    return [
        0 if looks_numeric(cells[0].strip()) else len({names.get(plain(cell)) for cell in cells[:100]} - {None})
        for _, cells in head[:HEADER_WITHIN]
    ]


def _given_names(reading: Reading) -> dict[str, str]:
    return {name: field for field, name in reading.options.columns.items() if plain(name) and not name.isdecimal()}


def _find_start(head: Sequence[Row], reading: Reading) -> tuple[int, bool]:
    """The first row that is no title, and whether it is a header."""
    named = named_fields(head, reading)
    if max(named) >= 2:
        return named.index(max(named)), True
    least = min(2, usual_width(head)[0])
    titles = takewhile(lambda row: _count_filled(row[1]) < least or row[1][0].startswith("# "), head[:-1])
    start = len(list(titles))
    cells = [cell.strip() for cell in head[start][1]]
    ranks = [usual_names(reading.kind).get(plain(cell), ("", None))[1] for cell in cells[:100]]
    is_named = ranks[0] is not None or 0 in ranks or not set(cells).isdisjoint(_given_names(reading))
    if reading.options.header or (is_named and not _is_data(cells[0])):
        return start, True
    if not cells[0] and all(cells[1:]) and all(row[0].strip() for _, row in head[start + 1 :]):
        return start, True  # a corner cell, as in a matrix or above a data frame's index
    below = [row for _, row in head[start + 1 :]]
    over_data = any(
        cell and 2 * sum(_is_data(row[at].strip()) for row in below if at < len(row)) > len(below)
        for at, cell in enumerate(cells[:100])
    )
    return start, over_data and not any(map(_is_data, cells))


def _data_width(rows: Sequence[Row]) -> int:
    """The usual width, less the columns at the right that are empty throughout."""
    width = usual_width(rows)[0]
    return max((at + 1 for _, cells in rows for at, cell in enumerate(cells[:width]) if cell.strip()), default=1)


def _count_filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _is_data(cell: str) -> bool:
    return looks_numeric(cell) or looks_like_time(cell)
