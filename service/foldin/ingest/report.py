"""What became of a file's rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from foldin.ingest.refusal import Remedy, invalid, remedy

LISTED_LINES, FIRST_ROWS = 20, 5
SHOWN_CHARACTERS = 80


@dataclass
class SkippedRows:
    """The rows skipped for one cause, with the first few line numbers and what the first of them holds."""

    cause: str
    count: int
    lines: list[int]
    example: str

    def __str__(self) -> str:
        example = f": {self.example!r}" if self.example else ""
        return f"{self.cause} ({self.count:,}, first on line {self.lines[0]}{example})"


@dataclass
class FileReport:
    """How a file was read. ``rows`` is the sum of ``accepted``, ``duplicates`` and ``skipped``."""

    format: str = ""
    encoding: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    rows: int = 0
    accepted: int = 0
    duplicates: int = 0
    skipped: int = 0
    skipped_by_cause: list[SkippedRows] = field(default_factory=list)
    left_out: int = 0
    """Of the skipped rows, those that the caller did not want."""
    skipped_purchases: int = 0
    """Of the bad rows, those that are or may be purchases or refunds."""
    notes: list[str] = field(default_factory=list)
    remedies: list[Remedy] = field(default_factory=list)
    """For what the file does not settle, and may have been read wrongly."""
    file_columns: list[str] = field(default_factory=list)
    first_rows: list[dict[str, Any]] = field(default_factory=list)
    users: int = 0
    items: int = 0
    types: dict[str, str] = field(default_factory=dict)
    """What each of the file's types of event was read as."""

    def skip(self, cause: str, lines: Sequence[int], example: str, count: int | None = None) -> None:
        """Count bad rows. Calls for one cause come in the file's order; ``count`` if ``lines`` is only the start."""
        entry = next((entry for entry in self.skipped_by_cause if entry.cause == cause), None)
        if entry is None:
            entry = SkippedRows(cause, 0, [], shorten(example))
            self.skipped_by_cause.append(entry)
        count = count or len(lines)
        entry.lines += lines[: LISTED_LINES - len(entry.lines)]
        entry.count += count
        self.skipped += count

    def withdraw(self, cause: str, count: int, example: str = "") -> None:
        """Count accepted rows as skipped after all, because they could not be stored."""
        self.skip(cause, [], example, count)
        self.accepted -= count

    def settle(self, good_rows: int, *, strict: bool) -> None:
        """Total the rows once all are checked, and refuse a file that has too many bad ones."""
        self.rows, bad_rows = good_rows + self.skipped, self.skipped - self.left_out
        self.skipped_by_cause.sort(key=lambda entry: (-entry.count, entry.lines[0]))
        if not self.rows:
            self.notes.append("The file has no data rows.")
        causes = "; ".join(map(str, self.skipped_by_cause))
        summary = f"{bad_rows:,} of {self.rows:,} rows are bad, so nothing was imported: {causes}."
        if bad_rows > self.rows - bad_rows:
            read_as = ",".join(f"{name}={column}" for name, column in self.columns.items())
            remedies = [*self.remedies, remedy("read other columns", "columns", "FIELD=COLUMN")]
            raise invalid(f"{summary} The columns were read as {read_as}.", *remedies, columns=self.file_columns)
        if strict and bad_rows:
            raise invalid(summary, remedy("import the good rows", "strict", "false"))

    def accept(self, distinct_rows: int) -> None:
        self.accepted = distinct_rows
        self.duplicates = self.rows - self.skipped - distinct_rows


def shorten(text: str) -> str:
    """A cell as it can be shown in a terminal or stored in a job's result."""
    shown = "".join(character if character.isprintable() else " " for character in text[:SHOWN_CHARACTERS])
    return shown.strip() + ("..." if len(text) > SHOWN_CHARACTERS else "")
