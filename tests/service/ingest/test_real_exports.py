"""Invented files in the shapes of real exports."""

import pytest

from foldin.errors import FoldinError
from tests.service.ingest.reading import micros, read


def facts(content, kind, **options):
    with pytest.raises(FoldinError) as caught:
        read(content, kind, **options)
    return caught.value.facts


def remedies(found):
    return [(each["option"], each["value"]) for each in found]


def test_quotes_that_a_spreadsheet_tripled_come_off_with_a_note():
    result = read('user,isbn,rating\n5,"""012X""",4\n6,"""0440""",2\n')
    assert ([row[1] for row in result.rows], "quotes" in result.report.notes[0]) == (["012X", "0440"], True)


def test_a_date_may_stand_in_three_columns_and_tiny_numbers_are_no_times():
    rows = read("user,item,day,month,year\na,x,2,3,2011\n", "events", event_type="view").rows
    assert rows == [("a", "x", "view", None, micros("2011-03-02"))]
    result = read("user,item,rating,day\na,x,4,17\n")
    assert (result.rows, "too small" in result.report.notes[0]) == ([("a", "x", 4, None)], True)


def test_a_report_shows_what_was_read_and_how_to_swap_columns_without_names():
    content = "".join(f"P{row // 6},U{row},4,1500000000\n" for row in range(8))
    report = read(content).report
    assert (report.users, report.items, len(report.first_rows)) == (2, 8, 5)
    assert report.first_rows[0] == {"user_id": "P0", "item_id": "U0", "rating": 4, "timestamp": "2017-07-14T02:40:00Z"}
    assert remedies(report.remedies) == [("columns", "user_id=2,item_id=1")]


def test_a_title_after_a_year_keeps_its_unquoted_commas():
    rows = read("1,1999,Low Tide\n2,2004,Fog, Ice, Sun\n3,NULL,Ash\n4,1987,Elm\n", "items").rows
    assert [row["title"] for row in rows] == ["Low Tide", "Fog, Ice, Sun", "Ash", "Elm"]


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


def test_a_sites_own_type_beats_a_synonym(sqlite_site):
    file = sqlite_site.write("events.csv", "user,item,event\na,x,watch\na,y,buy\n")
    assert sqlite_site.json("import", "events", file, event_weights="watch=2")["types"] == {
        "watch": "watch",
        "buy": "purchase",
    }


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
Name,Email,Total,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku,Shipping Name,Notes,Id
#7,a@example.test,11,2024-01-05 09:00:00 +0100,2,Red Mug,4.00,RM,A Person,Ring twice,91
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


def test_zeros_that_may_mean_unrated_are_asked_about(sqlite_site):
    content = "user,item,rating\n" + "".join(f"a,x{n},{rating}\n" for n, rating in enumerate([0, 0, 0, 0, 7, 9, 8]))
    assert {value for _, value in remedies(facts(content, "ratings")["remedies"])} == {"ratings", "events", "skip"}
    assert [len(read(content, zeros=zeros).rows) for zeros in ("ratings", "skip")] == [7, 3]
    assert len(read(content.replace("7", "1").replace("9", "1").replace("8", "1")).rows) == 7
    sqlite_site.json("import", "ratings", sqlite_site.write("zeros.csv", content), "--zeros", "events")
    assert sqlite_site.sql("SELECT (SELECT count(*) FROM ratings), (SELECT count(*) FROM events)") == [(3, 4)]


def test_a_file_without_users_is_offered_one_or_its_sessions():
    own = "Const,Your Rating,Title\ntt1,8,Low Tide\n"
    assert remedies(facts(own, "ratings")["remedies"])[0] == ("user", "ID")
    assert read(own, user="o'neil").rows == [("o'neil", "tt1", 8, None)]
    guests = "session_id,user_id,item_id\n1,NA,5\n2,NA,6\n3,8,5\n"
    assert remedies(facts(guests, "events", event_type="view")["remedies"]) == [("columns", "user_id=session_id")]


def test_a_dry_run_stores_nothing_and_a_refusal_is_data_for_the_route_and_words_for_the_command(sqlite_site):
    server = sqlite_site.serve()
    before = server.stats()
    report = server.upload("ratings", "user,item,rating\na,x,9\n", dry_run=True)
    assert (report["accepted"], report["rating_scale"], server.stats()["rating_scale"]) == (
        1,
        "0..10",
        before["rating_scale"],
    )
    assert (server.stats()["seq"], sqlite_site.sql("SELECT count(*) FROM imported_files")) == (before["seq"], [(0,)])
    problem = server.http.post("/v1/admin/imports/ratings", content="film,stars\nx,4\n").json()
    assert (problem["columns"], problem["remedies"][0]["option"], "--" in problem["cause"]) == (
        ["film", "stars"],
        "user",
        False,
    )
    refused = sqlite_site.run("import", "ratings", sqlite_site.write("own.csv", "film,stars\nx,4\n")).stderr
    assert ("--user ID" in refused, "?user" in refused) == (True, False)
