import pytest

from foldin.errors import FoldinError
from foldin.schemas.import_options import parse_pairs
from tests.service.ingest.reading import micros, read, refusal


@pytest.mark.parametrize(
    "header",
    [
        "User-ID,ISBN,Book-Rating",
        "customer_id,artistID,stars",
        "USER,Product Code,Rating (1-5)",
        "reviewerID,asin,overall",
    ],
)
def test_usual_names_are_found_and_reported(header):
    result = read(f"id,{header}\n9,u,i,3\n")
    assert result.rows == [("u", "i", 3, None)]
    assert result.report.columns == dict(zip(["user_id", "item_id", "rating"], header.split(","), strict=True))
    assert result.report.notes == ["Columns not used: id."]


def test_an_id_beats_a_name():
    assert read("username,user_id,title,book_id,rating\nann,1,Emma,2,3\n").rows == [("1", "2", 3, None)]


def test_rival_columns_are_shown_with_the_option_that_settles_it():
    content = "user_id,movie_id,book_id,rating\n1,2,3,4\n"
    detail = refusal(content)
    assert "2 'movie_id', 3 'book_id'" in detail
    assert "?columns=item_id=2" in detail
    assert read(content, columns={"item_id": "Book ID"}).rows == [("1", "3", 4, None)]


def test_a_catalogues_id_is_not_passed_over_for_a_foreign_key():
    assert "'id' and 'artist_id'" in refusal("id,title,artist_id\n1,Song,2\n", "items")


def test_unknown_names_are_never_taken_for_data():
    content = "wer,was,wie\n1,2,3\n4,5,1\n"
    assert "1 'wer', 2 'was', 3 'wie'" in refusal(content)
    for columns in ("user_id=wer,item_id=was,rating=wie", "user_id=1,item_id=2,rating=3"):
        assert read(content, columns=parse_pairs(columns, "columns"), strict=True).rows[0] == ("1", "2", 3, None)


def test_positions_can_be_swapped_and_a_field_left_out():
    assert read("1,2,3,x\n", columns=parse_pairs("user_id=2,item_id=1,timestamp=", "columns")).rows == [
        ("2", "1", 3, None)
    ]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [("user=1", "ratings have user_id"), ("user_id=9", "No column"), ("user_id=1,item_id=1", "two fields")],
)
def test_a_wrong_columns_option_is_explained(columns, cause):
    assert cause in refusal("user,item,rating\n1,2,3\n", columns=parse_pairs(columns, "columns"))


@pytest.mark.parametrize("text", ["user_id", "=1", "user_id=1,user_id=2"])
def test_a_malformed_columns_option_is_refused(text):
    with pytest.raises(FoldinError, match="columns: cannot use"):
        parse_pairs(text, "columns")


def test_a_wide_file_without_a_header_is_not_guessed():
    assert "?columns=user_id=" in refusal("9,1,2,3,1000000000\n")


@pytest.mark.parametrize(
    "content",
    [
        ",I1,I2,I3,I4\nU1,5,3,,1\nU2,4,,,2\nU3,1,1,5,\n",
        "user,Alien,Up,Heat\nann,5,,1\nbob,,2,3\n",
        "userId,1,2,3\n1,5,4,1\n2,3,2,3\n",
        ",10,20\n1,5,4\n2,3,2\n",
        "5,3,0,1,2\n4,0,0,1,0\n1,1,0,5,3\n",
        "U1,5,3,\nU2,4,,1\nU3,,1,5\n",
    ],
)
def test_a_matrix_is_refused_by_name(content):
    assert "users x items matrix" in refusal(content)


def test_a_date_and_a_time_of_day_in_two_columns_are_joined():
    content = "user,item,rating,Date,Time\n1,2,3,2020-01-31,10:30\n"
    for form in (content, content + "\n"):
        assert read(form).rows == [("1", "2", 3, micros("2020-01-31T10:30"))]


def test_headerless_events_are_told_apart_by_content():
    assert read("u,i,1600000000,2,View\n", "events").rows == [("u", "i", "view", 2, 1_600_000_000 * 10**6)]
    assert read("ann,apple\n", "events", event_type="cart").rows == [("ann", "apple", "cart", None, None)]


def test_the_type_option_fills_in_and_never_overrides():
    rows = read("user,item,action\n1,1,view\n1,2,\n", "events", event_type="Purchase").rows
    assert [row[2] for row in rows] == ["view", "purchase"]
    assert read("user,item,type\n1,1,Hardback\n", "events", event_type="purchase").rows[0][2] == "purchase"


def test_events_need_a_known_type():
    assert "?type=TYPE" in refusal("user,item\n1,2\n", "events")
    assert "FOLDIN_EVENT_WEIGHTS" in refusal("user,item\n1,2\n", "events", event_type="stare")
