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

GUIDE = Path(__file__).parents[2] / "docs" / "website.md"


class Website(ThreadingHTTPServer):
    """`/SCRIPT/ITEM` is the guide's page for that item, with that script. `user_id` is who is signed in."""

    def __init__(self, site, foldin_url):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.user_id = f"http://127.0.0.1:{self.server_port}", None
        self._guide = GUIDE.read_text("utf-8").replace("http://127.0.0.1:8000", foldin_url)
        keys = self._make_keys(site)
        self.backend = {}
        with patch.dict(os.environ, keys):
            exec("\n".join(self._blocks("python")), self.backend)
        *item, visitor = self._blocks("js")
        self._scripts = {"/item.js": "\n".join(item), "/visitor.js": visitor.replace("PUBLIC_KEY", keys["PUBLIC_KEY"])}

    def answer(self, path):
        if path == "/foldin-token":
            return "application/json", json.dumps(self.backend["token_for"](self.user_id))
        if path in self._scripts:
            return "text/javascript", self._scripts[path]
        script, _, item_id = path[1:].partition("/")
        [page] = self._blocks("html")
        return "text/html", page.replace('data-item="1"', f'data-item="{item_id}"').replace("item.js", f"{script}.js")

    def _blocks(self, language):
        return re.findall(rf"^```{language}\n(.*?)^```", self._guide, re.MULTILINE | re.DOTALL)

    def _make_keys(self, site):
        environment = site.environment()
        environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
        script = self._blocks("sh")[0] + "echo $SERVER_KEY $PUBLIC_KEY"
        keys = subprocess.check_output(["sh", "-c", script], env=environment, text=True).split()
        return dict(zip(["SERVER_KEY", "PUBLIC_KEY"], keys, strict=True))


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
def tab(tab, server):
    tab.origins.append(server.url)
    return tab


def test_a_users_stars_change_their_list(tab, server, website):
    website.user_id = "reader/1 é"
    tab.visit(website.url, "/item/b4")
    expect(tab.page.locator("#similar li")).to_have_text([re.compile("^Prairie")] * 5)
    expect(tab.page.locator("#recommended li")).to_have_count(5)

    tab.button("4 of 5").click()
    expect(tab.page.locator("#recommended li")).to_have_text([re.compile(r"^Prairie.*because of Prairie part 4")] * 5)
    assert server.ratings(website.user_id) == {"b4": 4}
    tab.page.reload()
    expect(tab.page.locator("#stars")).to_have_text("★★★★☆")


def test_a_token_that_has_ended_is_replaced(tab, server, website):
    tab.expects_failed_requests = True
    website.user_id = "returner"
    tab.visit(website.url, "/item/a4")
    expect(tab.page.locator("#stars")).to_have_text("☆☆☆☆☆")
    server.delete("/v1/users/returner")
    with tab.page.expect_response(lambda response: response.status == 401):
        tab.button("5 of 5").click()
    expect(tab.page.locator("#stars")).to_have_text("★★★★★")
    assert server.ratings("returner") == {"a4": 5}


def test_a_visitor_gets_a_list_and_nothing_is_stored(tab, server, website):
    before, events = server.stats()["seq"], []
    for item_id in ["a2", "b3"]:
        events.append({"item_id": item_id, "type": "view"})
        listed = server.post("/v1/recommendations", {"events": events, "n": 5, "details": True})["items"]
        tab.visit(website.url, f"/visitor/{item_id}")
        expect(tab.page.locator("#recommended li")).to_have_text([item["title"] for item in listed])
        assert listed[0]["source"] == "personal"
    assert server.stats()["seq"] == before


def test_a_guests_stars_follow_them_into_their_account(tab, server, website):
    website.user_id = "guest-5f0c9a"
    tab.visit(website.url, "/item/a6")
    tab.button("3 of 5").click()
    expect(tab.page.locator("#stars")).to_have_text("★★★☆☆")

    website.backend["merge_guest"]("guest-5f0c9a", "member/7")
    website.user_id = "member/7"
    tab.page.reload()
    expect(tab.page.locator("#stars")).to_have_text("★★★☆☆")
    assert server.ratings("guest-5f0c9a") == {}
