from playwright.sync_api import expect

from tests.support.site import ADMIN_KEY


def test_a_link_signs_in_and_its_key_leaves_the_address(tab, server):
    tab.visit(server.url, f"/#key={ADMIN_KEY}")
    expect(tab.card("Traffic")).to_be_visible()
    assert tab.page.url == server.url + "/"
    assert tab.page.evaluate("[Object.values(sessionStorage), localStorage.length]") == [[ADMIN_KEY], 0]

    tab.show("Keys")
    tab.page.reload()
    expect(tab.card("New key")).to_be_visible()

    tab.button("Sign out").click()
    expect(tab.page.get_by_label("Admin key")).to_be_visible()
    assert tab.page.evaluate("sessionStorage.length") == 0


def test_only_an_admin_key_signs_in(tab, server):
    tab.expects_failed_requests = True
    tab.visit(server.url)
    field = tab.page.get_by_label("Admin key")
    for key, reason in [
        ("wrong", "not valid"),
        (server.new_key("server")["key"], "needs an admin"),
        ("钥", "not valid"),
    ]:
        field.fill(key)
        field.press("Enter")
        expect(tab.page.get_by_role("alert")).to_contain_text(reason)
        assert tab.page.evaluate("sessionStorage.length") == 0
    field.fill(ADMIN_KEY)
    field.press("Enter")
    expect(tab.card("Traffic")).to_be_visible()


def test_an_outage_while_signing_in_does_not_cost_the_key(tab, server):
    tab.expects_failed_requests = True
    tab.page.route("**/v1/admin/stats", lambda route: route.fulfill(status=502), times=1)
    tab.visit(server.url, f"/#key={ADMIN_KEY}")
    expect(tab.page.get_by_role("alert")).to_contain_text("502")
    tab.button("Sign in").click()
    expect(tab.card("Traffic")).to_be_visible()


def test_revoking_the_key_in_use_signs_out(tab, server):
    tab.expects_failed_requests = True
    key = server.new_key("admin")
    tab.sign_in(server, key=key["key"])
    tab.show("Keys")
    tab.button("Revoke", tab.page.get_by_role("row", name=key["id"])).click()
    expect(tab.dialog).to_contain_text("You are signed in with this key")
    tab.button("Revoke", tab.dialog).click()
    expect(tab.page.locator("#sign-in").get_by_role("alert")).to_contain_text("no longer valid")
    expect(tab.page.get_by_role("navigation")).to_be_hidden()
    expect(tab.page.get_by_label("Admin key")).to_be_focused()


def test_the_back_button_does_not_undo_signing_out(tab, server):
    tab.page.add_init_script("addEventListener('pageshow', (event) => event.persisted && (sessionStorage.cached = 1))")
    tab.sign_in(server)
    tab.page.get_by_role("link", name="API docs").click()
    expect(tab.page.locator("button.authorize.locked")).to_be_visible()
    tab.page.get_by_role("link", name="Dashboard").click()
    tab.button("Sign out").click()
    expect(tab.page.get_by_label("Admin key")).to_be_visible()
    tab.page.evaluate("history.back()")
    expect(tab.page.locator("button.authorize.unlocked")).to_be_visible()
    assert tab.page.evaluate("({ ...sessionStorage })") == {"cached": "1"}
