"""The code of docs/website.md, run as a site on another origin."""

import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import patch

import pytest
from playwright.sync_api import expect

from tests.support.site import eventually, path_of

GUIDE = Path(__file__).parents[2] / "docs" / "website.md"


class Website(ThreadingHTTPServer):
    """Every path has `page`, which is at first the guide's. `user_id` is who is signed in."""

    def __init__(self, site, foldin_url):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.user_id, self.tokens = f"http://127.0.0.1:{self.server_port}", None, 0
        self._guide = GUIDE.read_text("utf-8").replace("http://127.0.0.1:8000", foldin_url)
        environment = site.environment()
        environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
        script = self.blocks("sh")[0] + "echo; echo $SERVER_KEY"
        key = subprocess.check_output(["sh", "-c", script], env=environment, text=True).split()[-1]
        self.backend = {}
        with patch.dict(os.environ, SERVER_KEY=key):
            exec("\n".join(self.blocks("python")), self.backend)
        self.reset()

    def reset(self):
        (self.page,), self.token_for = self.blocks("html"), self.backend["token_for"]

    def answer(self, path):
        if path != "/foldin-token":
            return "text/html", self.page
        self.tokens += 1
        return "application/json", json.dumps(self.token_for(self.user_id))

    def blocks(self, language):
        return re.findall(rf"^```{language}\n(.*?)^```", self._guide, re.MULTILINE | re.DOTALL)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        media_type, text = self.server.answer(self.path)
        self.send_response(200)
        self.send_header("Content-Type", f"{media_type}; charset=utf-8")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(text.encode())


@pytest.fixture(scope="module")
def website(shared_site, server):
    with Website(shared_site, server.url) as website, website.backend["foldin"]:
        threading.Thread(target=website.serve_forever, daemon=True).start()
        yield website
        website.shutdown()


@pytest.fixture
def tab(tab, server, website, request):
    website.reset()
    website.user_id = f"{request.node.name[:40]}/é"
    tab.origins.append(server.url)
    return tab


def totals(server, name="home"):
    return server.get(f"/v1/admin/placements/{name}/results")["variants"][0]


def with_lists(website, *lists):
    website.page = website.page.partition("<foldin-list")[0] + "".join(lists)


def test_the_guides_page_follows_feedback_and_reports_a_click_that_leaves_it(tab, server, website):
    before, links = totals(server), tab.page.get_by_role("link")
    tab.visit(website.url)
    expect(links).to_have_count(5)
    eventually(lambda: totals(server)["impressions"] == before["impressions"] + 5)
    tab.page.add_script_tag(content=website.blocks("js")[0], type="module")
    expect(links).to_have_text([re.compile("^Étoile")] * 5)
    chosen = links.first.get_attribute("href").rpartition("/")[2]
    links.first.click()
    tab.page.wait_for_url(f"**/products/{chosen}")
    eventually(lambda: totals(server)["clicks"] == before["clicks"] + 1)

    tab.expects_failed_requests = True  # the merge ends the page's token
    website.backend["merge_guest"](website.user_id, "member/7")
    server.post("/v1/events", {"user_id": "member/7", "item_id": chosen, "type": "purchase", "revenue": 4})
    assert (server.ratings("member/7"), totals(server)["revenue"]) == ({"a4": 5}, before["revenue"] + 4)


def test_lists_share_a_request_and_only_what_is_on_screen_is_an_impression(tab, server, website):
    for name in ("top", "bottom"):
        server.put(f"/v1/admin/placements/{name}", {"options": {"n": 3}})
    row = '<foldin-list placement="{}"><template><p>{{item_id}}</p></template></foldin-list>'.format
    with_lists(website, row("top"), '<div style="height: 5000px"></div>', row("bottom"))
    tab.visit(website.url)
    eventually(lambda: totals(server, "top")["impressions"] == 3)
    assert (totals(server, "bottom")["impressions"], len(set(tab.page.locator("p").all_inner_texts()))) == (0, 6)
    tab.page.locator("p").last.scroll_into_view_if_needed()
    tab.page.mouse.wheel(0, 9000)
    eventually(lambda: totals(server, "bottom")["impressions"] == 3)
    tab.page.locator("[placement=top]").evaluate("list => list.more()")
    assert len(set(tab.page.locator("p").all_inner_texts())) == 9


def test_one_wrong_list_does_not_empty_the_others(tab, website):
    tab.expects_failed_requests = True
    website.page += '<foldin-list placement="unknown"><template><p></p></template></foldin-list>'
    tab.visit(website.url)
    expect(tab.page.locator("foldin-list[state=ready] a")).to_have_count(5)
    expect(tab.page.locator("[placement=unknown]")).to_have_attribute("state", "failed")


def test_text_stays_text_and_links_are_web_addresses(tab, server, website):
    title = '"><img src=x onerror=alert(1)> {price}'
    addresses = {"x/1?": " JaVa\tScript:alert(1)", "x2": "data:text/html,x", "x3": "https://shop.example/3?a=b"}
    server.post(
        "/v1/items",
        [
            {"item_id": item, "title": title, "categories": ["odd text"], "metadata": {"url": url}}
            for item, url in addresses.items()
        ],
    )
    template = '<a href="{url}" title="{title}" onclick="{title}">{title}</a><a class="own" href="/p/{item_id}"></a>'
    with_lists(
        website, f"""<foldin-list filter="category = 'odd text'"><template>{template}</template></foldin-list>"""
    )
    tab.visit(website.url)
    expect(tab.page.locator("a[title]")).to_have_text([title] * 3)
    found = tab.page.locator("a").evaluate_all("links => links.map((link) => link.getAttribute('href'))")
    assert set(found) == {None, addresses["x3"], "/p/x%2F1%3F", "/p/x2", "/p/x3"}
    assert (tab.page.locator("img").count(), tab.page.locator("[onclick='{title}']").count()) == (0, 3)
    for item in addresses:
        server.delete(path_of("items", item))


def test_a_token_is_renewed_before_it_expires_and_after_it_is_refused(tab, server, website):
    website.token_for = lambda user_id: server.post("/v1/tokens", {"user_id": user_id, "expires_in": 2})
    tab.expects_failed_requests, before = True, website.tokens
    tab.visit(website.url)
    eventually(lambda: website.tokens >= before + 2)
    website.reset()
    tab.page.reload()
    expect(tab.page.get_by_role("link")).to_have_count(5)
    website.backend["merge_guest"](website.user_id, "signed-in")
    server.delete(path_of("users", website.user_id))
    website.user_id = "signed-in"
    tab.page.add_script_tag(content=website.blocks("js")[0], type="module")
    eventually(lambda: server.ratings("signed-in") == {"a4": 5})


def test_a_visitor_with_a_public_key_gets_a_personal_list_and_nothing_is_stored(tab, server, website):
    key = server.new_key("public")["key"]
    website.page = website.page.replace("></script", f' data-public-key="{key}"></script')
    seq, before, links = server.stats()["seq"], totals(server), tab.page.get_by_role("link")
    tab.visit(website.url)
    chosen = links.first.inner_text()
    tab.expects_failed_requests = True
    tab.page.evaluate(f"import('{server.url}/foldin.js').then(({{foldin}}) => foldin.event('a1', 'mistyped'))")
    links.first.click()
    tab.page.wait_for_url("**/products/*")
    expect(links).to_have_count(5)
    tab.page.reload()
    expect(links).to_have_text([re.compile(f"^{chosen[:5]}")] * 5)
    assert chosen not in links.all_inner_texts()
    eventually(lambda: totals(server)["clicks"] == before["clicks"] + 1)
    assert (server.stats()["seq"], totals(server)["users"]) == (seq, before["users"])
