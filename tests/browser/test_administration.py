import json
import re

import pytest
from playwright.sync_api import expect

from tests.browser.tab import VIEWS


def test_the_overview_shows_counts_quality_and_live_traffic(tab, server):
    tab.sign_in(server)
    stats = server.stats()
    expect(tab.figure("Ratings")).to_have_text(f"{stats['ratings']:,}")
    holdout = next(model for model in server.get("/v1/admin/models")["items"] if model["active"])["holdout"]
    expect(tab.card("Model in use")).to_contain_text("better than popular items")
    expect(tab.card("Service")).to_contain_text("Healthy")
    expect(tab.card("How good is it?")).to_contain_text(f"Popularity{holdout['popular_ndcg']:.3f}")
    expect(tab.card("How good is it?")).to_contain_text(f"Mean rating{holdout['mean_rmse']:.3f}")

    for _ in range(20):
        server.top("fan-a0")
    expect(tab.figure("Requests")).to_have_text(f"{stats['traffic']['requests'] + 20:,}")
    expect(tab.figure("Half take under")).to_contain_text("ms")
    expect(tab.card("Traffic").get_by_role("heading", level=3)).to_have_text("0 requests a second")
    assert int(tab.card("Traffic").locator(".y-axis span").first.inner_text()) > 1


def test_the_overview_claims_no_gain_that_may_be_luck(tab, server):
    models = server.get("/v1/admin/models")
    for model in models["items"]:
        model["holdout"]["leads"] = {"ndcg": 1.5, "rmse": -4}
    tab.page.route("**/v1/admin/models", lambda route: route.fulfill(json=models))
    tab.sign_in(server)
    expect(tab.card("Model in use")).to_contain_text("not clearly better")
    expect(tab.card("How good is it?").locator(".badge")).to_have_text(["no clear difference", re.compile("worse")])


def test_a_retrain_with_options_can_be_rolled_back(tab, server):
    before = server.stats()["model_version"]
    tab.sign_in(server, "Models")
    tab.page.get_by_text("Options").click()
    tab.page.get_by_label("Factors").fill("7")
    tab.page.get_by_label("Seed").fill("5")
    tab.page.get_by_label("Learn the scorer anew").select_option("No")
    jobs = len(server.get("/v1/admin/jobs")["items"])
    tab.button("Retrain").dblclick(delay=50)
    expect(tab.card("Training").get_by_role("progressbar")).to_be_visible()
    expect(tab.card("Training")).to_contain_text("is trained and in use")
    job, *earlier = server.get("/v1/admin/jobs")["items"]
    assert len(earlier) == jobs
    assert job["options"] == {"factors": 7, "seed": 5, "tune": False}
    trained = tab.card(f"Version {job['model_version']}")
    expect(trained).to_contain_text("7, with biases")
    expect(trained.get_by_role("img", name="Training loss")).to_be_visible()
    expect(tab.card(f"Version {before}")).to_contain_text("cannot be compared")

    tab.button("Activate", tab.card(f"Version {before}")).click()
    tab.confirm("Activate")
    expect(tab.page.get_by_text(f"Version {before} is pinned")).to_be_visible()
    expect(tab.card("Training")).not_to_contain_text("in use.")
    assert (server.stats()["model_version"], server.stats()["pinned"]) == (before, True)


def test_a_refused_retrain_says_why_and_a_running_one_can_be_cancelled(tab, server):
    tab.expects_failed_requests = True
    tab.sign_in(server, "Models")
    tab.page.get_by_text("Options").click()
    tab.page.get_by_label("Learning rate").fill("-1")
    tab.page.get_by_text("Options").click()
    tab.button("Retrain").click()
    expect(tab.page.get_by_label("Learning rate")).to_be_focused()

    tab.page.get_by_label("Learning rate").fill("0.1")
    tab.button("Retrain").click()
    expect(tab.page.get_by_role("alert")).to_contain_text("learning_rate does not apply to bayes")

    tab.page.get_by_label("Learning rate").clear()
    tab.page.get_by_label("Epochs").fill("10000")
    tab.page.get_by_label("Factors").fill("512")
    tab.button("Retrain").click()
    tab.button("Cancel").click()
    expect(tab.card("Training")).to_contain_text("was cancelled")
    assert server.get("/v1/admin/jobs")["items"][0]["status"] == "cancelled"


def test_a_key_is_shown_once_and_can_be_revoked(tab, server):
    tab.sign_in(server, "Keys")
    tab.page.get_by_label("Name").fill("  ")
    tab.button("Create key").click()
    expect(tab.page.get_by_label("Name")).to_be_focused()
    tab.page.get_by_label("Name").fill("storefront")
    tab.page.get_by_label("Role").select_option("public")
    tab.button("Create key").click()
    tab.dialog.wait_for()
    tab.page.mouse.click(5, 5)
    client = server.using(tab.dialog.get_by_label("Secret").input_value())
    assert [client.http.get(path).status_code for path in ("/v1/items", "/metrics")] == [200, 403]
    tab.confirm("Close")

    row = tab.page.get_by_role("row", name="storefront")
    tab.button("Revoke", row).click()
    tab.confirm("Revoke")
    expect(row).to_have_count(0)
    assert client.http.get("/v1/items").status_code == 401


def test_an_export_is_downloaded(tab, server):
    tab.sign_in(server, "Data")
    tab.card("Export").get_by_role("combobox", name="Data").select_option("items")
    with tab.page.expect_download() as download:
        tab.button("Download").click()
    assert download.value.suggested_filename == "items.jsonl"
    assert "Étoile part 3" in [json.loads(line)["title"] for line in download.value.path().read_bytes().splitlines()]


def test_a_failure_is_shown_after_its_view_was_left(tab, server):
    tab.expects_failed_requests = True
    held = []
    tab.sign_in(server, "Data")
    tab.page.route("**/v1/admin/exports/*", lambda route: held.append(route))
    with tab.page.expect_request("**/v1/admin/exports/*"):
        tab.button("Download").click()
    tab.show("Keys")
    held[0].fulfill(status=503, json={"detail": "The disk is full."})
    expect(tab.page.get_by_role("alert")).to_have_text("The disk is full.")


def test_an_outage_is_shown_and_recovered_from(tab, server):
    tab.expects_failed_requests = True
    tab.sign_in(server)
    tab.page.route("**/v1/**", lambda route: route.abort())
    tab.show("Keys")
    expect(tab.card("Keys in use").get_by_role("alert")).to_contain_text("cannot be reached")
    expect(tab.page.get_by_text("Trying again")).to_be_visible()
    tab.page.unroute("**/v1/**")
    expect(tab.page.get_by_role("alert")).to_have_count(0)


def test_every_view_fits_a_phone_and_follows_the_dark_setting(tab, server):
    background = "getComputedStyle(document.body).backgroundColor"
    tab.page.set_viewport_size({"width": 340, "height": 700})
    tab.sign_in(server)
    for view in [*map(str.lower, VIEWS), "catalogue?item=a1", "users?user=fan-a1", "placements?name=new"]:
        tab.page.evaluate("view => new Promise((done) => ((onhashchange = done), (location.hash = `#/${view}`)))", view)
        expect(tab.page.get_by_text("Loading…")).to_have_count(0)
        assert tab.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), view
    light = tab.page.evaluate(background)
    tab.page.emulate_media(color_scheme="dark")
    dark = tab.page.evaluate(background)
    assert max(map(int, re.findall(r"\d+", dark))) < 64 < 192 < min(map(int, re.findall(r"\d+", light)))


@pytest.mark.parametrize(("path", "status"), [("/", 405), ("/static/icon.svg", 405), ("/static/none.js", 404)])
def test_a_post_to_a_page_tells_a_wrong_method_from_a_wrong_path(server, path, status):
    assert server.http.post(path).status_code == status
