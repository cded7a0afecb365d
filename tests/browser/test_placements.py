import re

import pytest
from playwright.sync_api import expect


@pytest.fixture
def placement(server):
    yield "/v1/admin/placements/row"
    server.delete("/v1/admin/placements/row")


def test_rules_and_variants_are_previewed_before_they_are_saved(tab, server, placement):
    tab.expects_failed_requests = True
    counted = server.get("/v1/admin/results")["lists"]
    tab.sign_in(server, "Placements")
    tab.button("New placement").click()
    tab.dialog.get_by_label("Name").fill("row")
    tab.confirm("Continue")
    tab.pick_user("fan-a1")
    rules, rule = tab.card("Rules"), tab.page.get_by_role("group", name="Filter rule")
    rules.get_by_role("spinbutton", name="Length").fill("3")
    rule.get_by_role("textbox").fill("prat < 9")
    expect(rule.get_by_role("alert")).to_contain_text("did you mean 'part'")
    rule.get_by_role("textbox").fill("part < 9")
    expect(tab.titles("Preview")).to_have_count(3)

    tab.button("Start an experiment").click()
    second = tab.page.get_by_role("group", name="Variant 2")
    tab.select("Add a rule", second).select_option("pin")
    tab.button("Add a pin").click()
    tab.dialog.get_by_role("searchbox").fill("b8")
    tab.dialog.get_by_text("b8", exact=True).click()
    expect(tab.titles("Preview").first).to_have_text("Prairie part 8")
    tab.show("Placements")
    tab.page.reload()
    tab.card("All placements").get_by_role("link", name="row").click()
    tab.pick_user("fan-a1")
    expect(second).to_contain_text("Prairie part 8")
    assert server.http.get(placement).status_code == 404
    assert server.get("/v1/admin/results")["lists"] == counted

    tab.button("Save").click()
    tab.button("Delete").wait_for()
    assert [each["options"] for each in server.get(placement)["variants"]] == [
        {},
        {"pin": [{"item_id": "b8", "position": 1}]},
    ]
    tab.button("Keep only this", second).click()
    tab.button("Start an experiment").wait_for()
    server.put(placement, {"variants": [{"name": "x"}, {"name": "y"}]})
    tab.button("Save").click()
    expect(tab.dialog).to_contain_text(re.compile("changed elsewhere.*experiment ends"))
    tab.confirm("Save")
    listed = server.recommendations("fan-a1", placement="row", details=True)
    assert listed[0]["item_id"] == "b8"
    expect(tab.titles("Preview")).to_have_text([item["title"] for item in listed])


def test_results_show_earnings_by_day_and_the_verdict(tab, server, placement):
    server.put(placement, {"variants": [{"name": "old"}, {"name": "new"}]})
    events = []
    for number, user in enumerate(f"shopper-{number}" for number in range(200)):
        answer = server.get(f"/v1/users/{user}/recommendations", placement="row")
        click = {"user_id": user, "item_id": "shelf", "type": "click", "list_id": answer["list_id"]}
        events += [click, click | {"type": "purchase", "revenue": 2.5}] * (
            answer["variant"] == "new" or number % 5 == 0
        )
    tab.open(server, "results?placement=row")
    expect(tab.card("Experiment on row")).to_contain_text("Too early to tell")

    server.post("/v1/events", events)
    tab.page.get_by_label("Period").select_option("7")
    expect(tab.card("Experiment on row")).to_contain_text("“new” wins")
    revenue = f"{1.25 * len(events):.2f}"
    expect(tab.figure("Revenue")).to_have_text(revenue)
    tips = tab.card("Revenue by day").locator("[data-tip]").evaluate_all("bars => bars.map((bar) => bar.dataset.tip)")
    assert sorted(tip.split()[-1] for tip in tips) == ["0.00"] * 6 + [revenue]
    tab.show("Overview")
    expect(tab.card("Last 30 days")).to_contain_text(f"{revenue} earned")
    server.delete("/v1/items/shelf")
