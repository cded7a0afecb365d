import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.site import Site
from tests.support.tastes import planted_items, planted_ratings

DROP = """text => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], "orders.csv"));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


@pytest.fixture
def empty_server(tmp_path):
    with Site(tmp_path) as site:
        yield site.serve()


def test_a_shop_gets_from_an_empty_service_to_a_personal_list(tab, empty_server):
    tab.expects_failed_requests = True
    tab.sign_in(empty_server, "Models")
    tab.button("Retrain").click()
    tab.show("Overview")
    expect(tab.card("Model in use")).to_contain_text("The latest training failedThere is no feedback")
    tab.card("Get started").get_by_role("link", name="Import a file").click()

    orders = [f"{item},{user}" for user, item, rating in planted_ratings() if rating > 3]
    tab.page.evaluate(DROP, "\n".join(["what,who", "a1,", *orders]))
    expect(tab.page.get_by_role("alert")).to_contain_text("The events have no type")
    tab.page.get_by_label("The first row is a header").check()
    tab.select("Default type").select_option("purchase")
    tab.select("User").select_option("2. who")
    tab.select("Item").select_option("1. what")
    tab.button("Import").click()
    expect(tab.card("Latest import")).to_contain_text(f"Imported {len(orders):,} events from orders.csv")
    expect(tab.figure("Skipped")).to_have_text("1")

    tab.show("Explorer")
    tab.card("Recommendations").get_by_role("link", name="Train one").click()
    tab.button("Retrain").click()
    tab.show("Overview")
    expect(tab.card("Model in use").get_by_role("progressbar")).to_be_visible()
    expect(tab.card("Model in use")).to_contain_text("Version 1", timeout=300_000)  # it may have to compile

    tab.card("Get started").get_by_role("link", name="Import your catalogue").click()
    tab.choose_file("products.json", json.dumps(planted_items()))
    tab.button("Import").click()
    expect(tab.card("Latest import")).to_contain_text("Imported 40 items")

    tab.show("Explorer")
    bought = tab.titles("Catalogue").first.inner_text()
    tab.button(f"purchase {bought}", tab.card("Catalogue")).click()
    expect(tab.card("Recommendations")).to_contain_text(f"Because of {bought}")
    expect(tab.titles("Recommendations")).to_have_text([re.compile(f"^{bought.split()[0]}")] * 10)
    tab.show("Overview")
    expect(tab.figure("Events")).to_have_text(f"{len(orders):,}")
    expect(tab.page.get_by_text("Loading…")).to_have_count(0)
    expect(tab.card("Get started")).to_have_count(0)
