import csv
import dataclasses
import io
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldin.errors import FoldinError
from foldin.ingest import ReadOptions, feedback, read_file, sorting
from foldin.ingest.formats import text
from foldin.ingest.formats.delimited import DelimitedTable
from foldin.rules import Scale
from tests.service.ingest.reading import read, refusal

HEADER = "user,item,rating\n"
GOOD = "".join(f"u,{item},3\n" for item in range(20))


def ratings(*values):
    return HEADER + "".join(f"u,{item},{value}\n" for item, value in enumerate(values))


def test_skipped_rows_are_listed_by_cause_with_their_real_lines():
    lines = ["My title", "", "user,item,rating,note", 'a,1,3,"two', "", 'lines"', "", ",1,3", "b,1,NaN", "b,2,inf"]
    lines += ["b,3,true", "b,4,6", "b,5,4,5,x", 'b,"6,3', "..,1,3", "x" * 257 + ",1,3", "c\x07,1,3", "user,item,rating"]
    result = read("\n".join(lines) + "\n" + GOOD, scale=Scale(0, 5))
    assert len(result.rows) == 21
    assert result.skipped == {
        "user_id is missing": [8],
        "rating is missing": [9],
        "rating is not a number": [10, 11],
        "rating is outside the scale 0..5 (FOLDIN_RATING_SCALE)": [12],
        "more than 4 cells, as when a cell holds the delimiter and is not quoted": [13],
        "a quote is not closed": [14],
        "user_id is '.' or '..'": [15],
        "user_id is longer than 256 characters": [16],
        "user_id holds a control character": [17],
        "the header is repeated": [18],
    }
    assert json.loads(json.dumps(dataclasses.asdict(result.report)))["skipped_by_cause"][0]["example"] == "inf"


def test_json_ids_are_exact_and_bad_lines_are_skipped():
    users = ["42", '"42"', '"007"', '"7"', '" a "', '"1.0"', "8.0", "123456789012345678901234", "true", "1.5", "null"]
    content = "".join(f'{{"user": {user}, "item": 1, "rating": 1}}\n' for user in users) + '\n{"user": \n'
    result = read(content)
    assert {row[0] for row in result.rows} == {"42", "007", "7", " a ", "1.0", "8", "123456789012345678901234"}
    assert sorted(result.skipped.values()) == [[9, 10], [11], [13]]


@pytest.mark.parametrize(
    ("written", "ids"),
    [
        (["17850.0", "12.0", "", "nan"], {"17850", "12"}),
        (["1.0", "1.1", "1"], {"1.0", "1.1", "1"}),
        (["007", "7", " 7 "], {"007", "7"}),
        (["NA", "nan", "NULL"], {"NA", "nan"}),
        (["1", "2", "NA", "9.78044E+12"], {"1", "2"}),
    ],
)
def test_ids_in_text(written, ids):
    assert {row[0] for row in read(HEADER + "".join(f"{user},1,3\n" for user in written)).rows} == ids


def test_a_footer_does_not_hide_that_ids_are_floats():
    assert read(HEADER + "1.0,1,3\n2.0,1,3\nTotal,,6\n").rows[0][0] == "1"


def test_strict_and_mostly_bad_files_are_refused():
    assert "first on line 22: 'x'" in refusal(HEADER + GOOD + "u,i,x\n", strict=True)
    assert "2 of 3 rows are bad" in refusal(ratings(1, "x", "y"))


def test_a_header_alone_is_no_rows():
    assert read(HEADER).rows == read("user,item,type,value,time\n", "events").rows == read("id\n", "items").rows == []


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        ([0, 1], Scale(0, 5)),
        ([1, 7], Scale(0, 10)),
        ([3] * 199 + [99], Scale(0, 5)),
        ([1] * 199 + [-1], Scale(-1, 1)),
        ([-9.5, 8], Scale(-10, 10)),
        ([55, 100], Scale(0, 100)),
    ],
)
def test_the_smallest_usual_scale_is_taken(values, scale):
    assert read(ratings(*values)).scale == scale


def test_an_unusual_scale_must_be_given():
    assert "FOLDIN_RATING_SCALE" in refusal(ratings(1, 900))
    assert len(read(ratings(1, 900), scale=Scale(0, 1000)).rows) == 2


@pytest.mark.parametrize(
    ("written", "values"),
    [
        (["1,234", "2.5"], [1234, 2.5]),
        (["1.234", "2,5"], [1234, 2.5]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1.234,5", "1 000"], [1234.5, 1000]),
        (["1,234,567", "$3"], [1234567, 3]),
        (["1.234", "", "0", "-1", "1_0", "2e15", "1e3", "\uff15"], [1.234, None, 1000, 5]),
    ],
)
def test_event_values_follow_their_column(written, values):
    content = "user,item,qty\n" + "".join(f'u,{item},"{value}"\n' for item, value in enumerate(written))
    assert [row[3] for row in read(content, "events", event_type="cart").rows] == values


@pytest.mark.parametrize("value", ["1,234", "1.234"])
def test_a_value_that_reads_two_ways_is_refused(value):
    assert f"'{value}' on line 3" in refusal(f"user;item;qty\nu;1;7\nu;2;{value}\n", "events", event_type="cart")


def test_future_times_count_as_now_before_duplicates_are_resolved():
    content = "user,item,rating,time\nu,i,1,900000\nu,i,2,800000\nu,i,3,\n"
    assert read(content, now=5 * 10**9).rows == [("u", "i", 2, 5 * 10**9)]


@pytest.mark.parametrize("kind", ["ratings", "events"])
def test_duplicates_are_resolved_across_blocks_chunks_and_buckets(kind, monkeypatch):
    monkeypatch.setattr(text, "MAX_LINE_CHARACTERS", 2000)
    monkeypatch.setattr(feedback, "CHUNK_ROWS", 300)
    monkeypatch.setattr(sorting, "BUCKET_ROWS", 200)
    pick = random.Random(1).choice
    choices = ("abcdefghij", "klmnopq", ["view", "cart"], [1.0, 2.0, 3.0], [None, -500_000, 700_000])
    rows = [tuple(map(pick, choices)) for _ in range(1500)]
    content = "user,item,type,value,time\n" + "".join(
        "{},{},{},{},{}\n".format(*row) + "\n" * (at % 400 == 0) for at, row in enumerate(rows)
    )
    timed = [(*row[:4], row[4] and row[4] * 10**6) for row in rows]
    oldest_first = sorted(timed, key=lambda row: row[4] or -(10**15))
    latest = {(user, item): (user, item, value, time) for user, item, _, value, time in oldest_first}
    assert read(content, kind).rows == sorted(set(timed) if kind == "events" else latest.values(), key=repr)


def test_cells_of_many_lines_may_cross_blocks(monkeypatch):
    monkeypatch.setattr(text, "MAX_LINE_CHARACTERS", 50)
    file = io.StringIO()
    csv.writer(file).writerows(["u", item, 3, 'a "b"\n\n1,2,3\n' * (item % 4)] for item in range(40))
    content = "user,item,rating,note\n" + file.getvalue()
    result = read(content + "u,i,x\n")
    assert len(result.rows) == 40
    assert result.skipped == {"rating is not a number": [content.count("\n") + 1]}


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.sampled_from(",\t "), st.lists(st.text('ab" \\#,\t', max_size=5), min_size=2, max_size=2))
def test_the_bulk_reader_agrees_with_the_row_reader(delimiter, cells):
    content = (HEADER + GOOD).replace(",", delimiter) + delimiter.join([*cells, "3\nz", "z", "1\n"])
    bulk = read(content)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(DelimitedTable, "_load_regular", lambda *_: False)
        by_row = read(content)
    assert (bulk.rows, bulk.skipped) == (by_row.rows, by_row.skipped)


def test_progress_rises_to_one_and_errors_name_the_file(tmp_path):
    path, shares = tmp_path / "f", []
    with (
        pytest.raises(FoldinError, match=r"^mine\.csv: The file cannot be opened"),
        read_file(path, "ratings", ReadOptions(), work_dir=tmp_path, name="mine.csv"),
    ):
        pass
    path.write_text(HEADER + GOOD)
    with read_file(path, "ratings", ReadOptions(), work_dir=tmp_path, progress=shares.append) as file:
        assert [len(batch.users) for batch in file.batches(8)] == [8, 8, 4]
    assert shares == sorted(shares)
    assert shares[0] < shares[-1] == 1
