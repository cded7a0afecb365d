"""What became of a file's rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from foldin.errors import FoldinError

LISTED_LINES = 20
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
    notes: list[str] = field(default_factory=list)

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
        self.rows = good_rows + self.skipped
        self.skipped_by_cause.sort(key=lambda entry: (-entry.count, entry.lines[0]))
        if not self.rows:
            self.notes.append("The file has no data rows.")
        causes = "; ".join(map(str, self.skipped_by_cause))
        summary = f"{self.skipped:,} of {self.rows:,} rows are bad, so nothing was imported: {causes}."
        if self.skipped > good_rows:
            columns = ",".join(f"{name}={column}" for name, column in self.columns.items())
            raise invalid(f"{summary} The columns were read as {columns}; --columns (?columns=) changes that.")
        if strict and self.skipped:
            raise invalid(f"{summary} Without --strict (?strict=true) the good rows are imported.")

    def accept(self, distinct_rows: int) -> None:
        self.accepted = distinct_rows
        self.duplicates = self.rows - self.skipped - distinct_rows


def invalid(detail: str) -> FoldinError:
    return FoldinError("invalid_file", detail)


def shorten(text: str) -> str:
    """A cell as it can be shown in a terminal or stored in a job's result."""
    shown = "".join(character if character.isprintable() else " " for character in text[:SHOWN_CHARACTERS])
    return shown.strip() + ("..." if len(text) > SHOWN_CHARACTERS else "")
