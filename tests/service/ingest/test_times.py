import pytest

from tests.service.ingest.reading import micros, read, refusal


def dated(*cells):
    return "user\titem\trating\tdate\n" + "".join(f"u\t{item:02}\t3\t{cell}\n" for item, cell in enumerate(cells))


def times(*cells, **options):
    return [row[3] for row in read(dated(*cells), strict=True, **options).rows]


def test_the_usual_spellings_of_one_moment():
    spellings = [
        "1580483040",
        "1580483040.0",
        "1580483040000",
        "1580483040000000",
        "1580483040000000000",
        "1,580,483,040",
        "2020-01-31T15:04:00Z",
        "2020-01-31 15:04",
        " 2020-01-31 15:04:00.000 UTC ",
        "2020-01-31T17:04:00+02:00",
        "2020-01-31 10:04:00-05",
        "2020-01-31 20:34:00 +0530",
        "2020-01-31T16:04+01:00",
        "2020-01-31 03:04:00 PM",
        "2020/1/31 15:04",
        "20200131T150400Z",
        "31.01.2020, 15:04",
        "31/1/20 3:04 p.m.",
        "31-Jan-2020 15:04:00",
        "January 31st, 2020 at 3:04pm",
        "31. Januar 2020 15:04",
        "Fri, 31 Jan 2020 15:04:00 GMT",
        "Fri Jan 31 07:04:00 PST 2020",
        "Fri Jan 31 15:04:00 +0000 2020",
        "Fri Jan 31 2020 16:04:00 GMT+0100 (Central European Standard Time)",
        "2020年1月31日 下午3:04",
    ]
    assert dict(zip(spellings, times(*spellings), strict=True)) == dict.fromkeys(spellings, micros("2020-01-31T15:04"))


@pytest.mark.parametrize(
    ("cell", "iso"),
    [
        ("20200131", "2020-01-31"),
        ("20200131150405", "2020-01-31T15:04:05"),
        ("43861.5", "2020-01-31T12:00"),
        ("1/31/2020 12:05 AM", "2020-01-31T00:05"),
        ("05/05/99", "1999-05-05"),
        ("-1.000001", "1969-12-31T23:59:58.999999"),
    ],
)
def test_columns_with_a_spelling_of_their_own(cell, iso):
    assert times(cell, "", "NaN", "0000-00-00 00:00:00") == [micros(iso), None, None, None]


def test_day_against_month_comes_from_the_column_or_the_caller():
    assert times("01/02/2020", "13/02/2020")[0] == times("01/02/2020", date_order="dmy")[0] == micros("2020-02-01")
    assert times("01/02/2020", "02/13/2020")[0] == times("01-02-20", date_order="mdy")[0] == micros("2020-01-02")


def test_day_against_month_is_never_guessed():
    assert "'01/02/2020' on line 3 could have" in refusal(dated("2020-01-01", "01/02/2020"))
    assert "the year first" in refusal(dated("24/01/30", "24/02/01"))
    assert "?date_order" in refusal(dated("13/01/2020", "01/13/2020"))


def test_a_number_that_is_no_date_in_a_column_of_dates_is_skipped():
    assert read(dated("20240231", "00000000", *["20240131"] * 3)).skipped == {"timestamp is not a time": [2, 3]}


def test_what_is_no_time_is_skipped():
    bad = ["soon", "2020-02-30", "2020-01-31 25:00", "infinity", "epoch", "-1e30", "2020-01-31 10:00 CST", "Ju 1 2020"]
    assert read(dated(*bad, *["1"] * 8)).skipped == {"timestamp is not a time": list(range(2, 10))}
