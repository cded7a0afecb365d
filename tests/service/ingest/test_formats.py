import gzip
import io
import json
import zipfile
from datetime import datetime

import duckdb
import pytest

from tests.service.ingest.reading import micros, read, refusal, workbook

NAMES = ["userId", "movieId", "rating", "timestamp"]
CELLS = [["José", "007", 4.5, 1_000_000_000], ["Zoë", "7", 0, 1_100_000_000], ["ann", "007", 3, 1_200_000_000]]
EXPECTED = [(user, item, rating, time * 10**6) for user, item, rating, time in CELLS]
OBJECTS = [dict(zip(NAMES, cells, strict=True)) for cells in CELLS]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in OBJECTS)


def text(delimiter=",", end="\n", cell="{}", rows=(NAMES, *CELLS)):
    return "".join(delimiter.join(map(cell.format, row)) + end for row in rows)


def zipped(**files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


FORMS = {
    **{f"delimiter {mark!r}": text(mark) for mark in (",", "\t", ";", "|", "::", " ", "   ", ", ")},
    **{f"headerless {mark!r}": text(mark, rows=CELLS) for mark in (",", "\t", ";", "|", "::", " ", ", ")},
    **{name: text().encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")},
    **{f"line end {end!r}": text(end=end) for end in ("\r\n", "\r", "\r\r\n", ",\n", "\n,,,\n", "\n \n")},
    "mixed line ends": text().replace("\n", "\r\n", 1).replace("000\nZ", "000\rZ"),
    "no last line end": text().rstrip(),
    "quoted": text(cell='"{}"'),
    "padded": text(cell="  {}\u00a0"),
    "padded quotes": text(cell='  "{}"  '),
    "kept as text": text().replace("007", '="007"'),
    "title": "User ratings, by movie\nExported 2024-01-31\n\n" + text(),
    "title without header": "Ratings,,,\n" + text(rows=CELLS),
    "separator hint": "sep=;\n" + text(";"),
    "decimal comma": text(";").replace("4.5", "4,5"),
    "quoted decimal comma": text().replace("4.5", '"4,5"'),
    "headerless decimal comma": text(";", rows=CELLS).replace("4.5", "4,5"),
    "index column": text(rows=[["", *NAMES]] + [[at, *cells] for at, cells in enumerate(CELLS)]),
    "other order": text(rows=[row[::-1] for row in (NAMES, *CELLS)]),
    "gzip": gzip.compress(text().encode()),
    "zip": zipped(ratings=text()),
    "json lines": JSON_LINES,
    "json lines in utf-16": JSON_LINES.encode("utf-16"),
    "json array": json.dumps(OBJECTS),
    "indented json": json.dumps(OBJECTS, indent=2),
    "indented objects": "\n".join(json.dumps(record, indent=2) for record in OBJECTS),
    "wrapped json": json.dumps({"count": 3, "ratings": OBJECTS, "next": None}),
    "xlsx": workbook(Sheet=[NAMES, *CELLS]),
    "gzipped xlsx": gzip.compress(workbook(Sheet=[NAMES, *CELLS])),
    "xlsx with a cover": workbook(Empty=[], Cover=[["About"]], Data=[[], [None, *NAMES], *([None, *c] for c in CELLS)]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_saved_form_gives_the_same_rows(form):
    result = read(FORMS[form], strict=True)
    assert result.rows == EXPECTED


def test_gb18030_with_chinese_column_names():
    result = read("用户,物品,评分\n张三,红楼梦,5\n".encode("gb18030"))
    assert (result.rows, result.report.encoding) == ([("张三", "红楼梦", 5, None)], "gb18030")


@pytest.mark.parametrize("title", ["Coupon 10€", "Łódź Atlas", "Größe", "茶杯", "é \x1b[1m\x0b\x1b[0m"])
def test_valid_utf8_is_utf8(title):
    assert (
        read(f"item_id,title,categories\n1,{title},Gifts\n2,Tin Lamp,Gifts\n3,Pine Desk,Gifts\n", "items").rows[0][
            "title"
        ]
        == title
    )


def test_an_accent_far_into_the_file_decides_the_encoding():
    content = "id,title\n" + f"1,{'Plain ' * 200}\n" * 1000 + "2,Amélie à Paris\n"
    assert read(content.encode("cp1252"), "items").rows[1]["title"] == "Amélie à Paris"


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030", "utf-16-le"])
def test_a_sample_that_ends_inside_a_character_tells_the_encoding(encoding, monkeypatch):
    content = ("id,title\n" + "1,红楼梦与三国演义\n" * 50).encode(encoding)
    for size in (500, 502, 504):
        monkeypatch.setattr("foldin.ingest.formats.text.SAMPLE_BYTES", size)
        assert read(content, "items").report.encoding == encoding


def test_an_accent_past_the_length_of_a_sample_is_never_misread(monkeypatch):
    monkeypatch.setattr("foldin.ingest.formats.text.SAMPLE_BYTES", 200)
    content = "id,title\n" + "1,Up\n" * 300 + "2,Amélie à Paris\n"
    assert read(content, "items").rows[1]["title"] == "Amélie à Paris"
    assert "?encoding=" in refusal(content.encode("cp1252"), "items")


def test_the_caller_can_name_the_encoding():
    content = "\n".join(["user,item,rating", "Иван,1,5"]).encode("cp1251")
    assert read(content, encoding="cp1251").rows[0][0] == "Иван"
    for wrong in ("utf-8", "klingon", "base64"):
        assert "?encoding=" in refusal(content, encoding=wrong)


def test_a_sheet_gives_its_dates_and_row_numbers():
    rows = [[], ["Title"], NAMES, [17850, 2, 3, datetime(2020, 2, 1, 3, 4, 5)], [], [17850, 3, True], [1, 2, 4]]
    result = read(workbook(Sheet=rows))
    assert result.rows == [("1", "2", 4, None), ("17850", "2", 3, micros("2020-02-01T03:04:05"))]
    assert result.skipped == {"rating is not a number": [6]}


def test_parquet_with_float_ids_and_zoned_times(tmp_path):
    rows = "(17850.0::DOUBLE, 7, 4.1::FLOAT, '2020-01-01 02:00+02'::TIMESTAMPTZ), (1.5, 7, 1, NULL), (2, 7, 2, NULL)"
    duckdb.sql(f"FROM (VALUES {rows}) t(customer, item, stars, date)").write_parquet(str(tmp_path / "f"))
    content = (tmp_path / "f").read_bytes()
    result = read(content)
    assert result.rows == [("17850", "7", 4.1, micros("2020-01-01")), ("2", "7", 2, None)]
    assert result.skipped == {"user_id is neither text nor a whole number": [2]}
    assert "damaged" in refusal(content[:-20])


def test_parquet_with_binary_strings_and_a_column_that_duckdb_has_too(tmp_path):
    query = "SELECT encode('josé') AS user, encode('i' || range) AS item, 4 AS rating, 2 * range - 9 AS file_row_number"
    duckdb.sql(f"{query}, '\\xFF'::BLOB AS picture FROM range(3)").write_parquet(str(tmp_path / "ratings"))
    assert read((tmp_path / "ratings").read_bytes()).rows == [("josé", f"i{n}", 4, None) for n in range(3)]
    query = "SELECT 1 AS id, encode('Zoë') AS title, [encode('Thé')] AS categories, -7 AS file_row_number"
    duckdb.sql(query).write_parquet(str(tmp_path / "items"))
    assert read((tmp_path / "items").read_bytes(), "items").rows == [
        {"item_id": "1", "title": "Zoë", "categories": ["Thé"], "metadata": {"file_row_number": -7}}
    ]


def test_json_keys_may_first_appear_late():
    content = '{"user":1,"item":1,"rating":1}\n' * 400 + '{"user":1,"item":2,"rating":1,"timestamp":500000}\n'
    assert read(content).rows[1] == ("1", "2", 1, 5 * 10**11)


def test_a_json_array_may_span_many_blocks():
    records = [{"user": n, "item": 1, "rating": 9 if n == 2900 else 1, "note": "x" * 900} for n in range(3000)]
    result = read(json.dumps(records, indent=1))
    assert len(result.rows) == 2999
    assert list(result.skipped.values()) == [[2 + 6 * 2900]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        ("\n \n", "empty"),
        (",,,\n", "empty"),
        ("[]", "no JSON objects"),
        ("[[1, 2, 3]]", "not a JSON object"),
        (b"%PDF-1.7", "PDF"),
        ("<!DOCTYPE html><html>", "HTML"),
        (bytes(range(256)) * 9, "?encoding="),
        (FORMS["gzip"][:-12], "cut short"),
        (FORMS["xlsx"][:-300], "cut short"),
        (FORMS["indented json"][:-30], "line 14"),
        (FORMS["json array"] * 2, "More JSON"),
        (zipped(a="1", b="2"), "one data file"),
        (zipped(**{"xl/workbook.xml": "<"}), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_what_cannot_be_read_is_refused_by_name(content, cause):
    assert cause in refusal(content)
