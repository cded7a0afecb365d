import re

import pytest
from playwright.sync_api import expect

from tests.browser.tab import Tab
from tests.support.site import path_of

ETOILE, PRAIRIE = re.compile("^Étoile"), re.compile("^Prairie")
HOSTILE = '<img src=x onerror="alert(1)"></li><script>alert(2)</script>/?#%2F&a=' + "w" * 120


def rate(tab, title, star="5 of 5"):
    tab.page.get_by_label("Search titles").fill(title)
    expect(tab.titles("Catalogue").first).to_have_text(title)
    tab.star("Catalogue", title, star).click()


def test_a_new_users_list_follows_their_stars_and_nothing_is_stored(tab, server):
    before = server.stats()["seq"]
    tab.sign_in(server, "Explorer")
    for name, group in [("Étoile", ETOILE), ("Prairie", PRAIRIE)]:
        rate(tab, f"{name} part 11")
        rate(tab, f"{name} part 12")
        expect(tab.titles("History")).to_have_text([f"{name} part 12", f"{name} part 11"])
        expect(tab.titles("Recommendations")).to_have_text([group] * 10)
        expect(tab.card("Recommendations").get_by_role("listitem").first).to_contain_text(f"Because of {name} part 1")
        tab.star("History", f"{name} part 12", "5 of 5").click()
        expect(tab.titles("History")).to_have_text([f"{name} part 11"])
        tab.button("Discard").click()
    assert server.stats()["seq"] == before


def test_drafts_and_options_outlive_another_user_another_view_and_a_reload(tab, server):
    tab.sign_in(server, "Explorer")
    tab.pick_user("fan-a2")
    tab.page.get_by_label("Strategy").select_option("popular")
    rate(tab, "Prairie part 17", "3 of 5")
    tab.button("New user").click()
    expect(tab.card("User")).not_to_contain_text("unsaved")
    tab.pick_user("fan-a2")
    tab.show("Keys")
    tab.page.reload()
    tab.show("Explorer")
    expect(tab.card("User")).to_contain_text("User fan-a21 unsaved")
    expect(tab.page.get_by_label("Strategy")).to_have_value("popular")
    assert "user=fan-a2" in tab.page.url


def test_a_star_lights_before_any_answer_and_no_list_stands_under_another_users_name(tab, server):
    tab.sign_in(server, "Explorer")
    star = tab.button("4 of 5", tab.card("Recommendations")).first
    star.wait_for()
    tab.page.route("**/v1/admin/preview", lambda route: None)
    star.click()
    expect(star).to_have_attribute("aria-pressed", "true")
    tab.pick_user("fan-b1")
    expect(tab.card("User")).to_contain_text("fan-b1")
    assert tab.card("Recommendations").inner_text().split() == ["Recommendations", "Loading…"]


def test_a_double_click_rates_one_item(tab, server):
    tab.sign_in(server, "Explorer")
    tab.button("5 of 5", tab.card("Recommendations")).first.dblclick(delay=100)
    expect(tab.card("User")).to_contain_text("1 unsaved")


def test_saving_trims_the_id_and_says_what_was_stored(tab, server):
    tab.expects_failed_requests = True
    tab.sign_in(server, "Explorer")
    rate(tab, "Prairie part 15")
    tab.page.get_by_label("Feedback to give").select_option("cart")
    tab.button("cart Prairie part 15", tab.card("Catalogue")).click()
    tab.page.route("**/v1/events", lambda route: route.fulfill(status=503, json={"detail": "No disk."}), times=1)
    tab.button("Save…").click()
    tab.dialog.get_by_label("User id").fill(" bob ")
    tab.button("Save", tab.dialog).click()
    expect(tab.dialog.get_by_role("alert")).to_contain_text("The ratings are stored for bob")
    tab.confirm("Save")
    expect(tab.card("History")).to_contain_text("1 rating, 1 event stored")

    tab.button("Remove", tab.card("History")).click()
    tab.confirm("Remove")
    expect(tab.card("History")).to_contain_text("Nothing yet")
    assert (server.ratings("bob"), server.get("/v1/users/bob/events")["total"]) == ({}, 0)


def test_a_real_users_ratings_change_only_when_saved(tab, server):
    stored = {"a13": 2, "a14": 5}
    server.rate("picked", stored)
    tab.sign_in(server, "Explorer")
    tab.pick_user("picked")
    expect(tab.star("History", "Étoile part 13", "2 of 5")).to_have_attribute("aria-pressed", "true")
    expect(tab.titles("Recommendations")).to_have_text(
        [item["title"] for item in server.recommendations("picked", details=True)]
    )

    tab.star("History", "Étoile part 13", "2 of 5").click()
    expect(tab.card("User")).not_to_contain_text("unsaved")
    tab.star("History", "Étoile part 13", "4 of 5").click()
    expect(tab.card("History")).to_contain_text("was 2")
    tab.button("Discard").click()
    expect(tab.card("History")).not_to_contain_text("unsaved")
    expect(tab.button("Pick a user")).to_be_focused()
    rate(tab, "Étoile part 13", "3 of 5")
    expect(tab.card("History")).to_contain_text("was 2")
    assert server.ratings("picked") == stored

    tab.button("Save…").click()
    tab.confirm("Save")
    assert server.ratings("picked") == stored | {"a13": 3}


def test_a_new_user_cannot_be_saved_over_a_real_one(tab, server):
    real = server.ratings("fan-a1")
    tab.sign_in(server, "Explorer")
    rate(tab, "Prairie part 15")
    tab.button("Save…").click()
    tab.dialog.get_by_label("User id").fill("fan-a1")
    tab.button("Save", tab.dialog).click()
    expect(tab.dialog.get_by_role("alert")).to_contain_text("exists")
    tab.dialog.get_by_label("User id").fill("newcomer")
    tab.confirm("Save")
    expect(tab.card("History")).to_contain_text("1 rating stored")
    assert (server.ratings("fan-a1"), server.ratings("newcomer")) == (real, {"b15": 5})


def test_similar_items_and_list_options_are_the_services_own(tab, server):
    tab.sign_in(server, "Explorer")
    tab.pick_user("fan-b3")
    tab.page.get_by_label("Strategy").select_option("item_cf")
    tab.select("Category").select_option("odd")
    listed = server.recommendations("fan-b3", strategy="item_cf", category="odd", details=True)
    expect(tab.titles("Recommendations")).to_have_text([item["title"] for item in listed])

    tab.titles("Recommendations").first.click()
    similar = server.get(path_of("items", listed[0]["item_id"], "similar"), details=True)["items"]
    expect(tab.dialog.locator(".name")).to_have_text([item["title"] for item in similar])


def test_a_dialog_gives_the_focus_back_to_a_row_that_was_redrawn_behind_it(tab, server):
    tab.sign_in(server, "Explorer")
    opener = tab.titles("Catalogue").nth(2)
    opener.click()
    drawn_before = opener.element_handle()
    star = tab.button("5 of 5", tab.dialog).first
    star.click()
    expect(star).to_have_attribute("aria-pressed", "true")
    drawn_before.wait_for_element_state("hidden")
    title = tab.dialog.locator(".name").last.inner_text()
    tab.button(title, tab.dialog).click()
    expect(tab.dialog.get_by_role("heading")).to_have_text(f"Similar to {title}")
    tab.confirm("Close")
    expect(opener).to_be_focused()


def test_a_slow_answer_does_not_replace_a_later_one(tab, server):
    held = []
    tab.sign_in(server, "Explorer")
    tab.page.route("**/v1/items?q=etoile*", lambda route: held.append(route))
    with tab.page.expect_request("**/v1/items?q=etoile*"):
        tab.page.get_by_label("Search titles").fill("etoile")
    tab.page.get_by_label("Search titles").fill("prairie part 19")
    expect(tab.titles("Catalogue")).to_have_text(["Prairie part 19"])
    with tab.page.expect_request_finished(lambda request: "etoile" in request.url):
        held[0].continue_()
    tab.page.wait_for_timeout(200)  # nothing shows that an answer was dropped
    assert tab.titles("Catalogue").all_inner_texts() == ["Prairie part 19"]


@pytest.fixture
def latecomer(server):
    """Their id begins those of many older users, and their latest event is on the item that they rated first."""
    server.rate("fan-a", {"b0": 2}, timestamp=1e9)
    server.rate("fan-a", {f"a{item}": 4 for item in range(20)})
    server.post("/v1/events", {"user_id": "fan-a", "item_id": "b0", "type": "view"})
    yield "fan-a"
    server.delete("/v1/users/fan-a")


def test_any_user_can_be_picked_and_their_history_shows_old_ratings_too(tab, server, latecomer):
    tab.sign_in(server, "Explorer")
    tab.pick_user(latecomer)
    expect(tab.card("History")).to_contain_text("21 ratings, 1 event stored")
    expect(tab.star("History", "Prairie part 0", "2 of 5")).to_have_attribute("aria-pressed", "true")


def test_stars_work_by_keyboard_and_keep_the_focus(tab, server):
    tab.sign_in(server, "Explorer")
    tab.page.get_by_label("Search titles").fill("etoile part 19")
    expect(tab.titles("Catalogue")).to_have_text(["Étoile part 19"])
    tab.titles("Catalogue").focus()
    for key in ["Tab", "ArrowRight", "ArrowRight", "ArrowRight", "Enter"]:
        tab.page.keyboard.press(key)
    fourth = tab.star("Catalogue", "Étoile part 19", "4 of 5")
    expect(fourth).to_have_attribute("aria-pressed", "true")
    expect(fourth).to_be_focused()


@pytest.mark.parametrize(
    ("low", "high", "stars"),
    [(0, 10, range(1, 11)), (-10, 10, [-10, -5, 0, 5, 10]), (0, 1, [0, 0.25, 0.5, 0.75, 1])],
)
def test_stars_span_the_rating_scale(tab, server, low, high, stars):
    stats = server.stats() | {"rating_scale": {"low": low, "high": high}}
    tab.page.route("**/v1/admin/stats", lambda route: route.fulfill(json=stats))
    tab.sign_in(server, "Explorer")
    row = tab.card("Catalogue").get_by_role("toolbar").first
    row.wait_for()
    assert [star.get_attribute("aria-label") for star in row.get_by_role("button").all()] == [
        f"{value} of {high}" for value in stars
    ]


@pytest.fixture
def hostile(server):
    server.post("/v1/items", {"item_id": HOSTILE, "title": HOSTILE, "categories": [HOSTILE[:40]]})
    server.rate(HOSTILE, {HOSTILE: 5, "a1": 5})
    key = server.post("/v1/admin/keys", {"name": HOSTILE, "role": "public"})
    yield
    for route in [("users", HOSTILE), ("items", HOSTILE), ("admin", "keys", key["id"])]:
        server.delete(path_of(*route))


def test_hostile_titles_and_ids_stay_text_and_stay_inside_the_page(tab, server, hostile):
    def assert_harmless():
        expect(tab.page.locator("body script, img[src=x]")).to_have_count(0)
        assert tab.page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    tab.page.set_viewport_size({"width": 375, "height": 700})
    tab.sign_in(server, "Explorer")
    tab.pick_user(HOSTILE)
    expect(tab.card("User").get_by_role("heading")).to_have_text(f"User {HOSTILE}")
    tab.star("History", HOSTILE, "4 of 5").click()
    tab.button("Save…").click()
    tab.confirm("Save")
    assert server.ratings(HOSTILE)[HOSTILE] == 4
    tab.button(HOSTILE, tab.card("History")).click()
    expect(tab.dialog.get_by_role("heading")).to_have_text(f"Similar to {HOSTILE}")
    expect(tab.dialog.locator(".name")).to_have_count(10)
    assert_harmless()

    tab.dialog.get_by_role("link", name="Catalogue").click()
    expect(tab.page.get_by_role("heading", level=1)).to_have_text(HOSTILE)
    tab.card("Feedback").get_by_role("link").wait_for()
    assert_harmless()
    tab.card("Feedback").get_by_role("link").click()
    expect(tab.titles("Ratings")).to_have_count(2)
    assert_harmless()
    tab.show("Keys")
    expect(tab.page.get_by_text(HOSTILE, exact=True).and_(tab.page.locator("strong"))).to_be_visible()
    assert_harmless()


def test_the_policy_stops_markup_that_did_get_in(browser, server):
    with browser.new_page() as page:
        tab = Tab(page)
        tab.sign_in(server)
        with page.expect_console_message():
            page.evaluate(
                "document.body.insertAdjacentHTML('beforeend', '<img src=data:, onerror=\"window.ran = 1\">')"
            )
        assert page.evaluate("window.ran") is None
        assert "Content Security Policy" in tab.faults[0]
