import csv
import io
from pathlib import Path

import duckdb
import numpy as np
import pytest

from foldin.errors import FoldinError
from foldin.export import MEDIA_TYPES, encode, format_of
from foldin.rules import EARLIEST_TIME
from tests.service.ingest.reading import read

RATINGS = {"user_id": "text", "item_id": "text", "rating": "number", "timestamp": "time"}
EVENTS = {"user_id": "text", "item_id": "text", "type": "text", "value": "number", "timestamp": "time"}
ITEMS = {"item_id": "text", "title": "text", "categories": "texts", "metadata": "json", "hidden": "boolean"}
IDS = ["007", "=1+1", "'=x", "'a", "-5", "-x", "@a", 'a,"b"', "用户/%", '="7"']
IDS_THAT_CSV_LOSES = [" a ", " ", "NULL", "1.5E+10", "user_id"]
TIMES = [None, 0, -1, 1_700_000_000_123_457, -(10**15) + 1, EARLIEST_TIME]


@pytest.fixture
def export(tmp_path):
    def run(format, columns, rows):
        content = b"".join(encode(format, columns, [rows[:2], [], rows[2:]], work_dir=tmp_path / "work[1]"))
        assert not list(tmp_path.glob("*/*"))
        return content

    return run


@pytest.mark.parametrize("format", MEDIA_TYPES)
def test_feedback_reads_back_identical(format, export):
    users, item = (IDS, "i") if format == "csv" else (IDS + IDS_THAT_CSV_LOSES, "1.0")
    ratings = [(user, item, at / 7, TIMES[at % len(TIMES)]) for at, user in enumerate(users)]
    assert read(export(format, RATINGS, ratings), strict=True).rows == sorted(ratings, key=repr)
    events = [("u", item, "view", value, time) for value in (None, 1.234, 1e15, 1e-9) for time in TIMES]
    assert read(export(format, EVENTS, events), "events", strict=True).rows == sorted(events, key=repr)


@pytest.mark.parametrize("format", MEDIA_TYPES)
def test_items_read_back_identical(format, export):
    metadata = {"a": {"b": [1, 2.5, None, "é\r\n"], "big": 2**63 - 1, "tiny": 1e-300, "whole": 2.0}, "title": None}
    categories = [["a|b", "c, d"], [], ["x", "y z"], ["=1"], ["[a]"], [" a"], ["a;b"], ["NULL"], None]
    rows = [(IDS[at], 'Two\n"lines"', names, metadata, at % 2 == 0) for at, names in enumerate(categories)]
    rows += [("bare", None, None, None, None), ("empty", "+1 more", [], {}, False)]
    expected = [{name: cell for name, cell in zip(ITEMS, row, strict=True) if cell is not None} for row in rows]
    assert read(export(format, ITEMS, rows), "items", strict=True).rows == expected


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_an_empty_export_keeps_its_columns(format, export):
    assert list(read(export(format, RATINGS, [])).report.columns) == list(RATINGS)


def test_csv_keeps_formulas_as_text_and_numbers_as_numbers(export):
    formulas = ["=1", "+1", "-1+2", "@x", "\t=1", " =1"]
    content = export("csv", {"a": "text", "b": "texts", "c": "number"}, [(text, [text], -1.5) for text in formulas])
    _, *rows = csv.reader(io.StringIO(content.decode()))
    assert [(a, b[0], c) for a, b, c in rows] == [("'" + text, "[", "-1.5") for text in formulas]


def test_parquet_columns_are_typed(export, tmp_path):
    columns = {"id": "text", "rank": "integer", "factors": "numbers", "at": "time"}
    (tmp_path / "f").write_bytes(export("parquet", columns, [("2020-01-01", 1, np.array([0.5, -2], "f4"), None)]))
    table = duckdb.read_parquet(str(tmp_path / "f"))
    assert list(map(str, table.types)) == ["VARCHAR", "BIGINT", "DOUBLE[]", "TIMESTAMP WITH TIME ZONE"]
    assert table.select("id, rank, factors").fetchall() == [("2020-01-01", 1, [0.5, -2])]


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_text_is_written_one_batch_at_a_time(format, tmp_path):
    batches = iter([[("a",)]] * 5)
    stream = encode(format, {"id": "text"}, batches, work_dir=tmp_path)
    next(stream)
    assert len(list(batches)) >= 4


def test_the_format_goes_by_extension():
    assert format_of(Path("a.b.CSV")) == "csv"
    with pytest.raises(FoldinError, match=r"\.parquet"):
        format_of(Path("a.xlsx"))
