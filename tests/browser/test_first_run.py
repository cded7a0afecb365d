import re

import pytest
from playwright.sync_api import expect

from tests.support.site import Site
from tests.support.tastes import planted_ratings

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
    tab.sign_in(empty_server)
    tab.card("Get started").get_by_role("link", name="Import a file").click()

    tab.page.get_by_label("File to import").set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": b""})
    tab.page.get_by_label("The file holds").select_option("events")
    tab.page.get_by_label("Event type").select_option("purchase")
    tab.button("Import").click()
    expect(tab.page.get_by_role("alert")).to_contain_text("empty")

    orders = [f"{item},{user}" for user, item, rating in planted_ratings() if rating > 3]
    tab.page.evaluate(DROP, "\n".join(["what,who", "a1,", *orders]))
    tab.page.get_by_text("Options").click()
    tab.page.get_by_label("Columns").fill("user_id=who,item_id=what")
    tab.button("Import").click()
    expect(tab.card("Import")).to_contain_text(f"Imported {len(orders):,} events from orders.csv")
    expect(tab.card("Import")).to_contain_text("user_id from who")
    expect(tab.card("Import").get_by_role("row").last.get_by_role("cell").nth(2)).to_have_text("2")
    expect(tab.figure("Skipped")).to_have_text("1")

    tab.show("Explorer")
    expect(tab.card("Recommendations")).to_contain_text("No model yet")
    tab.card("Recommendations").get_by_role("link", name="Train one").click()
    tab.button("Retrain").click()
    expect(tab.card("Version 1")).to_contain_text("No loss curve", timeout=300_000)  # it may have to compile

    tab.show("Explorer")
    bought = tab.titles("Catalogue").first.inner_text()
    tab.button(f"purchase {bought}", tab.card("Catalogue")).click()
    expect(tab.card("Recommendations")).to_contain_text(f"Because of {bought}")
    expect(tab.titles("Recommendations")).to_have_text([re.compile(f"^{bought[0]}")] * 10)
    tab.show("Overview")
    expect(tab.figure("Events")).to_have_text(f"{len(orders):,}")
    expect(tab.card("Get started")).to_have_count(0)
