import gzip
import io
import sys
import zipfile

import duckdb
import pytest

from tests.service.ingest.reading import refusal, workbook

HEADER = "user,item,rating\n"


def test_the_size_limit_counts_decompressed_bytes():
    content = (HEADER + "1,2,3\n" * 1000).encode()
    for form in (content, gzip.compress(content)):
        assert "FOLDIN_MAX_FILE_BYTES" in refusal(form, code="too_large", max_bytes=5000)


def test_a_gzip_bomb_is_refused_long_before_the_size_limit():
    assert "250 times" in refusal(gzip.compress(b"\n" * 2**24) * 1000, code="too_large")


def test_a_workbook_bomb_is_refused():
    file = io.BytesIO(workbook(Sheet=[[1]]))
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings2.xml", b" " * 40 * 2**20)
    assert "250 times" in refusal(file.getvalue(), code="too_large")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a memory limit")
@pytest.mark.parametrize(("rows", "column"), [(5, "XFD"), (90_000, "ALL"), (90_000, "XFD")])
def test_a_cell_in_a_far_corner_does_not_take_the_process_down(rows, column):
    content = workbook(Sheet=[["user"], *[[]] * rows, {column: 1}])
    assert "save the sheet as CSV" in refusal(content, code="too_large")


def test_parquet_counts_the_rows_that_it_packs_away(tmp_path):
    duckdb.sql("SELECT 1 AS user, 1 AS item, 1 AS rating FROM range(1000000)").write_parquet(str(tmp_path / "f"))
    assert "limit" in refusal((tmp_path / "f").read_bytes(), code="too_large", max_bytes=10**6)


@pytest.mark.parametrize("start", [HEADER + "1,2,", '{"user": 1}\n{"user": "', '[\n{"user": "'])
def test_a_long_line_is_refused_by_number(start):
    assert "line 2 " in refusal(start + "x" * 3_000_000, code="too_large")


def test_too_many_columns_are_refused():
    assert "2,000 columns" in refusal("user,item," + "a," * 3000 + "\n1,2\n", code="too_large")


@pytest.mark.parametrize("kind", ["ratings", "items"])
@pytest.mark.parametrize("form", ["{}", "[{}]"])
def test_deep_json_is_refused(kind, form):
    record = '{"user":1,"item":1,"rating":' + "[" * 100_000 + "]" * 100_000 + "}"
    assert "line 1" in refusal(form.format(record), kind, columns={"item_id": "item"})
