import pytest
from playwright.sync_api import expect


@pytest.fixture
def lamp(server):
    metadata = {"price": 20, "code": "007", "cost": 9, "image": f"{server.url}/static/icon.svg"}
    server.post("/v1/items", {"item_id": "L/1", "title": "Tin lamp", "categories": ["Light"], "metadata": metadata})
    server.rate("lamp-buyer", {"L/1": 4})
    yield "/v1/items/L%2F1"
    server.delete("/v1/items/L%2F1")
    server.delete("/v1/users/lamp-buyer")


def test_items_are_searched_filtered_and_paged_and_the_address_keeps_the_place(tab, server):
    tab.expects_failed_requests = True
    tab.sign_in(server, "Catalogue")
    tab.button("Next").click()
    expect(tab.card("Items")).to_contain_text("21 to 40")
    tab.select("Category").select_option("group-b")
    tab.page.get_by_label("Filter").fill("pa")
    tab.button("part").click()
    tab.page.keyboard.type("> soon")
    expect(tab.page.get_by_role("alert").locator("mark")).to_have_text("soon")
    tab.page.get_by_label("Filter").fill("part > 18")
    expect(tab.titles("Items")).to_have_text(["Prairie part 19"])
    tab.titles("Items").click()
    tab.card("Record").wait_for()
    tab.page.go_back()
    expect(tab.titles("Items")).to_have_text(["Prairie part 19"])
    expect(tab.select("Category")).to_have_value("group-b")


def test_an_item_is_shown_edited_hidden_and_deleted(tab, server, lamp):
    tab.open(server, "catalogue?q=L/1")
    tab.page.get_by_role("link", name="Tin lamp").click()
    tab.page.wait_for_function("() => document.querySelector('.record img')?.naturalWidth")
    expect(tab.card("Feedback").get_by_role("row").last).to_contain_text("lamp-buyerrated 4")
    expect(tab.titles("Similar items")).to_have_count(10)

    tab.button("Edit").click()
    server.post("/v1/items", {"item_id": "L/1", "description": "From a feed."})
    tab.dialog.get_by_label("Title").fill("Zinc lamp")
    tab.dialog.get_by_label("Categories").fill("Light\nBig, bright\n")
    tab.dialog.get_by_label("Value of price").fill("22.5")
    tab.dialog.get_by_label("Value of code").fill("8")
    tab.button("Remove field 3").click()
    tab.button("Add a field").click()
    tab.page.keyboard.type("stock")
    tab.dialog.get_by_label("Value of the field").fill("3")
    tab.confirm("Save")
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("Zinc lamp")
    item = server.get(lamp)
    assert (item["description"], item["categories"]) == ("From a feed.", ["Light", "Big, bright"])
    assert item["metadata"] == {"price": 22.5, "code": "8", "stock": 3, "image": f"{server.url}/static/icon.svg"}

    tab.button("Hide").click()
    tab.button("Show").wait_for()
    assert server.get(lamp)["hidden"]
    tab.button("Delete").click()
    tab.confirm("Delete")
    tab.card("Items").wait_for()
    assert server.http.get(lamp).status_code == 404


def test_a_users_rating_and_one_of_their_events_are_removed_and_then_they_are_erased(tab, server):
    server.rate("leaver", {"a1": 5, "a2": 4})
    event = {"user_id": "leaver", "item_id": "a3", "type": "view"}
    server.post("/v1/events", [event | {"timestamp": 1e9}, event | {"timestamp": 1e9 + 0.5}])
    tab.sign_in(server, "Users")
    tab.page.get_by_label("Start of a user id").fill("leav")
    tab.page.get_by_role("link", name="leaver").click()
    for card, row in [("Ratings", "Étoile part 2"), ("Events", "Étoile part 3")]:
        tab.button("Remove", tab.card(card).get_by_role("listitem").filter(has_text=row).first).click()
        tab.confirm("Remove")
        expect(tab.titles(card)).to_have_count(1)
    assert server.ratings("leaver") == {"a1": 5}
    assert [row["timestamp"] for row in server.get("/v1/users/leaver/events")["items"]] == ["2001-09-09T01:46:40Z"]

    tab.button("Erase").click()
    assert server.ratings("leaver")
    tab.confirm("Erase")
    assert server.get("/v1/admin/users", q="leaver")["items"] == []
