"""Parquet, which DuckDB writes from a temporary JSON Lines file."""

import glob
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from foldin.export.text import Batches, Columns, ColumnType, encode_json_lines

SQL_TYPES: dict[ColumnType, str] = {
    "text": "VARCHAR",
    "number": "DOUBLE",
    "integer": "BIGINT",
    "time": "TIMESTAMPTZ",
    "boolean": "BOOLEAN",
    "texts": "VARCHAR[]",
    "numbers": "DOUBLE[]",
    "json": "JSON",
}
LARGE_CELLS = {"numbers", "json"}


def encode_parquet(columns: Columns, batches: Batches, work_dir: Path) -> Iterator[bytes]:
    work_dir.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="export-", dir=work_dir.absolute()) as folder:
        source, target = Path(folder, "rows.jsonl"), Path(folder, "rows.parquet")
        with source.open("wb") as file:
            file.writelines(encode_json_lines(columns, batches))
        # A row group is held in memory until it is full.
        group_rows = 4096 if LARGE_CELLS.intersection(columns.values()) else 122_880
        with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as db:
            db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            db.execute(
                f"""COPY (FROM read_json($source, format = 'newline_delimited', columns = $types,
                    hive_partitioning = false))
                TO $target (FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE {group_rows})""",
                {
                    "source": glob.escape(str(source)),
                    "target": str(target),
                    "types": {name: SQL_TYPES[kind] for name, kind in columns.items()},
                },
            )
        source.unlink()
        with target.open("rb") as file:
            while block := file.read(2**20):
                yield block
