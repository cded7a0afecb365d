"""Invented files in the shapes of real exports."""

import pytest

from foldin.errors import FoldinError
from foldin.schemas.import_options import parse_pairs
from tests.service.ingest.reading import micros, read


def facts(content, kind, **options):
    with pytest.raises(FoldinError) as caught:
        read(content, kind, **options)
    return caught.value.facts


def remedies(found):
    return [(each["option"], each["value"]) for each in found]


def rated(*values):
    return "user,item,rating\n" + "".join(f"a,x{n},{value}\n" for n, value in enumerate(values))


def test_quotes_that_a_spreadsheet_tripled_come_off_with_a_note():
    result = read('user,isbn,rating\n5,"""012X""",4\n6,"""0440""",2\n')
    assert ([row[1] for row in result.rows], "quotes" in result.report.notes[0]) == (["012X", "0440"], True)


def test_a_date_may_stand_in_three_columns_and_tiny_numbers_are_no_times():
    rows = read("user,item,day,month,year\na,x,2,3,2011\n", "events", event_type="view").rows
    assert rows == [("a", "x", "view", None, micros("2011-03-02"))]
    assert read("user,item,rating,date_day,date_month,date_year\na,x,4,2,3,2011\n").rows[0][3] == micros("2011-03-02")
    result = read("user,item,rating,day\na,x,4,17\n")
    assert (result.rows, "too small" in result.report.notes[0]) == ([("a", "x", 4, None)], True)


def test_a_report_shows_what_was_read_and_how_to_swap_columns_without_names():
    content = "".join(f"P{row // 6},U{row},4,1500000000\n" for row in range(8))
    report = read(content).report
    assert (report.users, report.items, len(report.first_rows)) == (2, 8, 5)
    assert report.first_rows[0] == {"user_id": "P0", "item_id": "U0", "rating": 4, "timestamp": "2017-07-14T02:40:00Z"}
    assert remedies(report.remedies) == [("columns", "user_id=2,item_id=1")]


def test_a_title_after_a_year_keeps_its_unquoted_commas():
    rows = read("1,1999,Low Tide\n2,2004,Fog, Ice, Sun\n3,NULL,Ash\n4,1987,9,000 Elms\n5,1990,Oak\n", "items").rows
    assert [row["title"] for row in rows] == ["Low Tide", "Fog, Ice, Sun", "Ash", "9,000 Elms", "Oak"]


def test_a_type_may_come_before_the_item():
    assert [row[:3] for row in read("a,buy,Red Mug\nb,view,Pot\n", "events").rows] == [
        ("a", "Red Mug", "purchase"),
        ("b", "Pot", "view"),
    ]


def test_types_are_known_by_their_usual_names_and_an_unknown_one_stops_the_import():
    content = "user,item,event\n" + "".join(
        f"a,x{n},{kind}\n"
        for n, kind in enumerate(["Add_To_Cart", "transaction", "pv", "search", "search", "rent", "impression"])
    )
    assert facts(content, "events")["unknown_types"] == {"search": 2, "rent": 1}
    result = read(content, "events", types={"search": "", "RENT": "purchase", "pv": "cart"}, strict=True)
    assert ([row[2] for row in result.rows], result.report.left_out) == (["cart", "purchase", "cart", "purchase"], 3)


def test_a_sites_own_type_beats_a_synonym():
    report = read("user,item,event\na,x,watch\na,y,buy\n", "events", event_types=["watch", "play", "purchase"]).report
    assert report.types == {"watch": "watch", "buy": "purchase"}


def test_a_column_that_surely_holds_types_is_not_passed_over():
    content = "user,item,behavior_type\na,x,1\na,y,4\n"
    assert facts(content, "events", event_type="view")["unknown_types"] == {"1": 1, "4": 1}


@pytest.mark.parametrize(
    "content",
    [
        '{"reviewerID": "a", "asin": "x", "vote": "9", "overall": 4}\n',
        "user_id:token\titem_id:token\trating:float\na\tx\t4\n",
        "Member\tBook_ID\tOpinion\na\tx\t4\n",
    ],
)
def test_the_column_of_ratings_is_found(content):
    assert read(content).rows == [("a", "x", 4, None)]


def test_a_catalogue_without_titles_says_so():
    assert remedies(read("id,Nimi\n1,Kulho\n", "items").report.remedies) == [("columns", "title=COLUMN")]


ORDERS = """\
Name,Email,Total,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku,Notes,Id,Receipt Number
#7,a@example.test,11,2024-01-05 09:00:00 +0100,2,Red Mug,4.00,RM,Ring twice,91,
#7,a@example.test,,2024-01-05 09:00:00 +0100,1,Pot,3.00,P,,,
"""


def test_a_shops_orders_give_purchases_or_items_and_nothing_of_the_customer():
    rows = read(ORDERS, "events", event_type="purchase").report.first_rows
    assert [(row["item_id"], row["order_id"], row["revenue"]) for row in rows] == [("RM", "#7", 8), ("P", "#7", 3)]
    assert read(ORDERS, "items").rows[0] == {"item_id": "RM", "title": "Red Mug", "metadata": {"Lineitem price": 4}}


def test_drafts_are_hidden():
    content = "Handle,Title,Published,Status,Visibility in catalog\n"
    content += "a,A,true,active,\na,,,,\nb,B,true,draft,\nc,C,0,,\nd,D,1,,hidden\ne,E,1987,Released,\n"
    assert [row["item_id"] for row in read(content, "items").report.first_rows if row.get("hidden")] == ["b", "c", "d"]


def test_a_merchant_feed_gives_categories_and_prices():
    (row,) = read("id\ttitle\tprice\tproduct_type\n1\tMug\t4.50 GBP\tHome > Mugs\n", "items").rows
    assert (row["categories"], row["metadata"]) == (["Home", "Mugs"], {"price": 4.5})


def test_a_row_for_each_property_gives_them_all():
    rows = read("itemid,property,value\n1,colour,red\n1,size,4\n", "items").rows
    assert rows == [{"item_id": "1", "metadata": {"colour": "red", "size": "4"}}]


def test_zeros_that_may_mean_unrated_are_asked_about():
    content = rated(0, 0, 0, 0, 7, 9, 8)
    assert {value for _, value in remedies(facts(content, "ratings")["remedies"])} == {"ratings", "events", "skip"}
    assert [len(read(content, zeros=zeros).rows) for zeros in ("ratings", "skip")] == [7, 3]
    assert len(read(content.replace("7", "1").replace("9", "1").replace("8", "1")).rows) == 7


@pytest.mark.parametrize(("mark", "count"), [(-1, 3), (0, 30)])
def test_a_minority_may_be_unrated_too(mark, count):
    content = rated(*[mark] * count, *[7, 8, 10] * 20)
    assert f"{mark} may mean 'not rated'" in facts(content, "ratings")["cause"]
    skipping = read(content, zeros="skip")
    assert (len(skipping.rows), str(skipping.scale), skipping.report.left_out) == (60, "0..10", count)
    assert [min(row[2] for row in read(content, zeros=zeros).rows) for zeros in ("events", "ratings")] == [0, mark]


@pytest.mark.parametrize("values", [[-1, 1, 1], [-1, 0, 3, 5], [*range(11)] * 30, [-9, -1, 8]])
def test_the_low_end_of_a_scale_is_not_asked_about(values):
    assert len(read(rated(*values)).rows) == len(values)


def test_a_file_without_users_is_offered_one_or_its_sessions():
    own = "Const,Your Rating,Title\ntt1,8,Low Tide\n"
    assert remedies(facts(own, "ratings")["remedies"])[0] == ("user", "ID")
    assert read(own, user="o'neil").rows == [("o'neil", "tt1", 8, None)]
    guests = "session_id,user_id,item_id\n1,NA,5\n2,NA,6\n3,8,5\n"
    assert remedies(facts(guests, "events", event_type="view")["remedies"])[0] == ("columns", "user_id=session_id")


@pytest.mark.parametrize(
    ("line", "event"),
    [
        ("7,2001,4100200,buy,1500000000", ("7", "2001", "purchase", None, 15 * 10**14)),
        ("7,2015-03-01T10:00:00Z,300100200,0", ("7", "300100200", "view", None, micros("2015-03-01T10:00"))),
        ("120000345,Low Tide,purchase,1.0,0", ("120000345", "Low Tide", "purchase", 1, None)),
    ],
)
def test_without_a_header_a_code_is_no_quantity_and_a_date_no_item(line, event):
    assert read(line, "events", event_type="view").rows == [event]


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("user_id,user_pseudo_id,item_id\n,1.5,x\na,2.5,y\n", "user_id=user_pseudo_id"),
        ("Email,Lineitem sku,Lineitem name\na,,Pot\na,RM,Red Mug\n", "item_id=Lineitem name"),
        ("user,asin,parent_asin\na,x,p\n", "item_id=parent_asin"),
        ("user,item,Sold\na,x,2020-03-04\n", "timestamp=Sold"),
    ],
)
def test_a_column_that_may_serve_better_is_offered(content, columns):
    assert remedies(read(content, "events", event_type="view").report.remedies) == [("columns", columns)]


def test_orders_without_customers_may_be_their_own_users():
    content, options = "order_id,Thing\n9,x\n", {"event_type": "purchase", "columns": {"item_id": "Thing"}}
    (_, columns), _ = remedies(facts(content, "events", **options)["remedies"])
    (row,) = read(content, "events", event_type="purchase", columns=parse_pairs(columns, "columns")).report.first_rows
    assert (row["user_id"], row["order_id"], row["item_id"]) == ("9", "9", "x")


def test_an_orders_status_is_said_to_be_unread():
    report = read("user,item,Order Status\na,x,Cancelled\n", "events", event_type="purchase").report
    assert "cancelled" in report.notes[-1]


def test_skipped_purchases_are_counted_apart_from_other_skipped_rows():
    good = "".join(f"a,x{n},buy\n" for n in range(9))
    content = f"user,item,event\n{good},x,buy\na,(not set),buy\na,x,buy,more\na,x,\n,x,view\n,,search\n"
    report = read(content, "events", types={"search": ""}).report
    assert (report.skipped, report.skipped_purchases, report.left_out) == (6, 4, 1)


def test_a_products_first_row_beats_its_variants_and_pictures():
    content = "Title,URL handle,Product category,Tags,SKU,Price,Image\nMug,mug,,Gift,M-S,4,a.jpg\n,mug,,,M-L,6,\n"
    (row,) = read(content + ",mug,,,,,b.jpg\n", "items").rows
    assert (row["item_id"], row["categories"]) == ("mug", ["Gift"])
    assert row["metadata"] == {"SKU": "M-S", "Price": 4, "Image": "a.jpg"}


def test_the_latest_value_of_a_property_wins():
    (row,) = read("timestamp,itemid,property,value\n1000,1,colour,red\n900,1,colour,blue\n", "items").rows
    assert row["metadata"] == {"colour": "red"}


def test_a_row_for_each_category_gives_them_all():
    assert read("movieID,genre\n1,War\n1,Drama\n1,War\n", "items").rows[0]["categories"] == ["War", "Drama"]


def test_records_as_python_prints_them_with_a_description_in_parts():
    record = {"asin": "x", "title": "Ann's Mug", "description": ["Red.", "Tall."], "sold": True}
    assert read(f"{record}\n", "items").rows == [
        {"item_id": "x", "title": "Ann's Mug", "description": "Red.\nTall.", "metadata": {"sold": True}}
    ]
