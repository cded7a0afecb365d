"""What every format is turned into."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from foldin_core.progress import Progress

Selection = Mapping[str, Sequence[int]]
"""Field to column, from 0. Only the parts of a time that stand apart make several columns."""
SAMPLE_ROWS = 300
NOT_AN_ID = "\x00"
"""Typed formats put this before the text of a value that cannot be an id, such as ``true`` or ``1.5``."""


class Table(ABC):
    """Named columns of rows with line numbers. Rows whose very shape is bad go to the report as they are met."""

    names: list[str]
    sample: list[list[str]]
    """The first data rows as text, each as wide as ``names``."""
    has_header = True
    exact = False
    """Whether the format tells text from numbers, so that text is to be taken exactly as it is."""

    takes_the_rest = False

    def end_with(self, column: int) -> None:
        """Make a column of a file without a header the last, and let it take in the cells that follow it."""
        self.names, self.takes_the_rest = self.names[: column + 1], True

    @abstractmethod
    def load(self, selection: Selection, progress: Progress) -> None:
        """Append each row's line number and selected cells, as text, to the database table ``cells``."""

    @abstractmethod
    def records(self, progress: Progress) -> Iterator[tuple[int, Sequence[Any]]]:
        """Each row's line number and all its cells; ``None`` where it has none."""


def joined_sql(cells: Sequence[str]) -> str:
    return cells[0] if len(cells) == 1 else f"concat_ws(' ', {', '.join(cells)})"


def numeric_id_sql(text: str) -> str:
    """A whole number stands for its digits, also where a data frame has made it a float."""
    return (
        rf"CASE WHEN regexp_full_match({text}, '-?\d+(\.0+)?') THEN split_part({text}, '.', 1) "
        f"WHEN {text} NOT IN ('nan', 'NaN') THEN chr(0) || {text} END"
    )
