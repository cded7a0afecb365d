import json

import pytest

from tests.ingest.reading import read


def items(content, **options):
    return read(content, "items", **options).rows


def test_other_columns_become_metadata_and_empty_cells_are_left_out():
    assert items('movieId,name,genres,year,hidden,metadata\n007,Up,A|B,2009,yes,"{""a"": 1}"\n8,,,,,\n') == [
        {
            "item_id": "007",
            "title": "Up",
            "categories": ["A", "B"],
            "hidden": True,
            "metadata": {"year": "2009", "a": 1},
        },
        {"item_id": "8"},
    ]


def test_the_customers_of_an_order_file_stay_out_of_the_metadata():
    assert items("StockCode,CustomerID,Contact E-mail,Price\nA1,17850,a@example.com,2\n") == [
        {"item_id": "A1", "metadata": {"Price": "2"}}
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
    ],
)
def test_lists_of_categories(name, cell, categories):
    assert items(f'id,{name}\n1,"{cell}"\n')[0]["categories"] == categories


def test_quotes_that_are_part_of_a_title():
    content = '1::"Great" Cats, The::A|B\n2::"Til Death::A\n3::12" Single::B\n'
    assert [item["title"] for item in items(content)] == ['"Great" Cats, The', '"Til Death', '12" Single']
    assert items('"id";"title"\n"1";"The \\"Best\\"; so far"\n')[0]["title"] == 'The "Best"; so far'


@pytest.mark.parametrize("delimiter", ["::", "\t", ";", ","])
def test_the_bar_between_categories_is_not_taken_for_the_delimiter(delimiter):
    assert items(delimiter.join(["1", "Up", "A|B|C|D"]))[0]["categories"] == list("ABCD")


def test_a_headerless_first_row_is_data_even_if_it_is_all_text():
    assert [item["item_id"] for item in items("a,Movie,Drama\nb,Up,Family\n")] == ["a", "b"]


def test_a_last_row_with_only_an_id_is_kept_and_pointed_out():
    result = read("id,title\n1,Up\n2\nTotal: 2 rows\n", "items")
    assert [item["item_id"] for item in result.rows] == ["1", "2", "Total: 2 rows"]
    assert "(line 4) holds only 'Total: 2 rows'" in result.report.notes[0]
    assert read("id,title\n1\n2,Up\n", "items").report.notes == read("id\n1\n2\n", "items").report.notes == []


def test_items_that_break_a_rule_are_skipped():
    nested = json.loads('{"a":' * 17 + "1" + "}" * 17)
    bad = [{"title": "x" * 2001}, {"title": ["x"]}, {"title": "a\0"}, {"categories": list(range(101))}]
    bad += [{"hidden": "maybe"}, {"metadata": [1]}, {"metadata": nested}, {"note": "x" * 17_000}, {"item_id": True}]
    records = [{"item_id": 1} | fields for fields in bad] + [{"item_id": 2, "price": 1.5}] * 9
    result = read("\n".join(map(json.dumps, records)), "items")
    assert result.rows == [{"item_id": "2", "metadata": {"price": 1.5}}]
    assert list(result.skipped.values()) == [[line] for line in range(1, 10)]
