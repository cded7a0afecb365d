"""The export formats."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from foldin.errors import FoldinError
from foldin.export.parquet import encode_parquet
from foldin.export.text import Batches, Columns, encode_csv, encode_json_lines

Format = Literal["csv", "jsonl", "parquet"]

MEDIA_TYPES: dict[Format, str] = {
    "csv": "text/csv; charset=utf-8",
    "jsonl": "application/x-ndjson",
    "parquet": "application/vnd.apache.parquet",
}
EXTENSIONS: dict[str, Format] = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}


def format_of(path: Path | str) -> Format:
    path = Path(path)
    if path.suffix.lower() not in EXTENSIONS:
        raise FoldinError("invalid_request", f"End the name {path.name!r} in .csv, .jsonl or .parquet.")
    return EXTENSIONS[path.suffix.lower()]


def encode(format: Format, columns: Columns, batches: Batches, *, work_dir: Path) -> Iterator[bytes]:
    """Write batches of rows, holding one at a time. Any cell may be ``None``."""
    if format == "parquet":
        return encode_parquet(columns, batches, work_dir)
    return encode_csv(columns, batches) if format == "csv" else encode_json_lines(columns, batches)
