import json

import pytest

from tests.service.ingest.reading import read, refusal


def items(content, **options):
    return read(content, "items", **options).rows


def test_other_columns_become_metadata_and_empty_cells_are_left_out():
    assert items('movieId,name,genres,year,hidden,metadata\n007,Up,A|B,2009,yes,"{""a"": 1}"\n8,,,,,\n') == [
        {
            "item_id": "007",
            "title": "Up",
            "categories": ["A", "B"],
            "hidden": True,
            "metadata": {"year": 2009, "a": 1},
        },
        {"item_id": "8"},
    ]


def test_the_customers_of_an_order_file_stay_out_of_the_metadata():
    assert items("StockCode,CustomerID,Contact E-mail,Price\nA1,17850,a@example.com,2\n") == [
        {"item_id": "A1", "metadata": {"Price": 2}}
    ]


def test_repeated_ids_are_merged_with_later_lines_winning():
    result = read("id,title,category\n1.0,Old,Toys\n2.0,Other,\n1.0,New,\n", "items")
    assert result.rows == [{"item_id": "1", "title": "New", "categories": ["Toys"]}, {"item_id": "2", "title": "Other"}]
    assert result.report.duplicates == 1


@pytest.mark.parametrize(
    ("name", "cell", "categories"),
    [
        ("genres", "Drama, War", ["Drama", "War"]),
        ("category", "Food, Drink", ["Food, Drink"]),
        ("category", "a; b; a", ["a", "b"]),
        ("genres", "Food, Drink|Toys", ["Food, Drink", "Toys"]),
        ("genres", "['a|b', 'c']", ["a|b", "c"]),
        ("genres", "[{'id': 1, 'name': 'a'}]", ["a"]),
        ("genres", "[]", []),
        ("genres", "['a b' 'c']", ["a b", "c"]),
        ("genres", "'a, b', 'c'", ["a, b", "c"]),
        ("genres", "'80s, Pop", ["'80s", "Pop"]),
        ("categories", "[['a', 'b'], ['a', 'c']]", ["a", "b", "c"]),
        ("categories", "Home > Pots\\, Pans, Sale", ["Home", "Pots, Pans", "Sale"]),
    ],
)
def test_lists_of_categories(name, cell, categories):
    assert items(f'id,{name}\n1,"{cell}"\n')[0]["categories"] == categories


def test_quotes_that_are_part_of_a_title():
    content = '1::"Great" Cats, The::A|B\n2::"Til Death::A\n3::12" Single::B\n'
    assert [item["title"] for item in items(content)] == ['"Great" Cats, The', '"Til Death', '12" Single']
    assert items('"id";"title"\n"1";"The \\"Best\\"; so far"\n')[0]["title"] == 'The "Best"; so far'


def test_stray_quotes_in_tab_separated_text_swallow_no_rows():
    content = 'id\ttitle\tyear\n1\t"Two\nlines"\t1\n2\t"Til Dawn\t2\n3\tAsh\t3\n4\tDisc 12"\t4\n'
    assert [item["title"] for item in items(content)] == ["Two\nlines", '"Til Dawn', "Ash", 'Disc 12"']


@pytest.mark.parametrize("delimiter", ["::", "\t", ";", ","])
def test_the_bar_between_categories_is_not_taken_for_the_delimiter(delimiter):
    assert items(delimiter.join(["1", "Up", "A|B|C|D"]))[0]["categories"] == list("ABCD")


def test_a_headerless_first_row_is_data_even_if_it_is_all_text():
    assert [item["item_id"] for item in items("a,Movie,Drama\nb,Up,Family\n")] == ["a", "b"]


@pytest.mark.parametrize(
    "footer", ["Total: 2 rows", "TOTAL,,42.5", "(2 rows)", "Exported on 2026-01-01", "合计,,3", "```"]
)
def test_a_footer_is_left_out_and_reported(footer):
    result = read(f"id,title,price\n1,Up,2\n2\n{footer}\n", "items")
    assert [item["item_id"] for item in result.rows] == ["1", "2"]
    assert result.skipped == {"the last row is a footer, not an item": [4]}


@pytest.mark.parametrize("last", ["3", "Total Recall", "Total,A film"])
def test_another_last_row_is_an_item(last):
    assert len(items(f"id,title\n1,Up\n{last}\n")) == 2


def test_rows_of_one_item_merge_their_metadata_by_key():
    assert items("sku,price,stock\na,2,\na,,0\n") == [{"item_id": "a", "metadata": {"price": 2, "stock": 0}}]


@pytest.mark.parametrize("content", ["userId,movieId,rating\n1,2,3\n", "1::2::3::978300760\n", "u,a,3\nu,b,4\n"])
def test_a_file_of_ratings_is_no_catalogue_unless_the_caller_insists(content):
    assert "holds ratings" in refusal(content, "items")
    assert items(content, columns={"item_id": "2"})


def test_a_catalogue_may_have_an_author_and_a_rating():
    assert items("book_id,title,author_id,rating\n1,Up,7,4.5\n")[0]["metadata"] == {"author_id": "7", "rating": 4.5}


def test_items_that_break_a_rule_are_skipped():
    nested = json.loads('{"a":' * 17 + "1" + "}" * 17)
    bad = [{"title": "x" * 2001}, {"title": ["x"]}, {"title": "a\0"}, {"categories": list(range(101))}]
    bad += [{"hidden": "maybe"}, {"metadata": [1]}, {"metadata": nested}, {"note": "x" * 17_000}, {"item_id": True}]
    records = [{"item_id": 1} | fields for fields in bad] + [{"item_id": 2, "price": 1.5}] * 9
    result = read("\n".join(map(json.dumps, records)), "items")
    assert result.rows == [{"item_id": "2", "metadata": {"price": 1.5}}]
    assert list(result.skipped.values()) == [[line] for line in range(1, 10)]


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("price", ["4.50", "12", "N/A", "1,299.00"], [4.5, 12, None, 1299]),
        ("price", ["4,50", "1.299,00", "2,125"], [4.5, 1299, 2.125]),
        ("price", ["£4.50", "-3"], [4.5, -3]),
        ("price", ["4.50", "ask us"], ["4.50", "ask us"]),
        ("price", [*(f"{n},50" for n in range(9)), "ask us"], [*(n + 0.5 for n in range(9)), "ask us"]),
        ("price", ["36,38", "40"], [36.38, 40]),
        ("depth", ["3,25", "12,5"], [3.25, 12.5]),
        ("sizes", ["36,38", "40", "98,104"], ["36,38", "40", "98,104"]),
        ("memory", ["128,256", "64"], ["128,256", "64"]),
        ("in stock", ["TRUE", "false", "Yes"], [True, False, True]),
        ("shelf", ["12", "007"], ["12", "007"]),
        ("supplier_id", ["12", "7"], ["12", "7"]),
        ("paid", ["12", "7"], [12, 7]),
        ("serial", ["12345678901234567890"], ["12345678901234567890"]),
        ("note", ["none", "-"], ["none", "-"]),
    ],
)
def test_a_column_of_a_text_file_has_the_type_that_its_cells_agree_on(name, cells, values):
    found = items(f"sku,{name}\n" + "".join(f'a{row},"{cell}"\n' for row, cell in enumerate(cells)))
    assert json.dumps([item["metadata"].get(name) for item in found]) == json.dumps(values)


def test_commas_that_may_separate_values_are_reported():
    assert "separate values: sizes." in read('sku,sizes\na,"36,38"\n', "items").report.notes[-1]


def test_a_row_without_an_id_has_no_say_in_the_types():
    assert items("sku,price\n,EUR\na,2\nb,3\n")[0]["metadata"] == {"price": 2}


def test_text_in_a_typed_file_stays_text():
    assert items('{"id": "a", "price": "4.50"}\n') == [{"item_id": "a", "metadata": {"price": "4.50"}}]


def test_descriptions_and_embeddings_have_fields_of_their_own():
    rows = ["sku,name,description,embedding", 'a,Mug,Holds tea,"[0.5, -1]"', "b,Pot,,[ 1. 2e-3]", "c,Jug,,tall"]
    result = read("\n".join(rows), "items")
    assert result.rows == [
        {"item_id": "a", "title": "Mug", "description": "Holds tea", "embedding": [0.5, -1]},
        {"item_id": "b", "title": "Pot", "embedding": [1, 0.002]},
    ]
    assert result.skipped == {"embedding is not a list of numbers": [4]}
