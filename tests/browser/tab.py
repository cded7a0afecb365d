"""A browser tab that notes whatever a page should never do, with short ways to name the dashboard's parts."""

import re

from tests.support.site import ADMIN_KEY

PATIENCE = 30_000
"""Milliseconds to wait for anything on a page."""

VIEWS = ["Overview", "Results", "Placements", "Catalogue", "Users", "Explorer", "Data", "Models", "Keys"]


class Tab:
    def __init__(self, page):
        self.page, self.origins, self.faults = page, [], []
        self.expects_failed_requests = False
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: self.faults.append(f"script error: {error}"))
        page.on("console", self._note_message)
        page.on("request", self._note_request)

    def visit(self, origin, path="/"):
        self.origins.append(origin)
        self.page.goto(origin + path)

    def sign_in(self, server, view="Overview", key=ADMIN_KEY):
        self.visit(server.url, f"/#key={key}")
        self.page.get_by_role("heading", level=1, name="Overview").wait_for()
        if view != "Overview":
            self.show(view)

    def show(self, view):
        self.page.get_by_role("navigation").get_by_role("link", name=view).click()
        self.page.get_by_role("heading", level=1, name=view).wait_for()

    def open(self, server, address):
        """Sign in, and go to an address such as ``catalogue?item=1``."""
        self.sign_in(server)
        self.page.evaluate("address => (location.hash = `#/${address}`)", address)

    def choose_file(self, name, text):
        self.page.get_by_label("File to import").set_input_files(
            {"name": name, "mimeType": "", "buffer": text.encode()}
        )

    def select(self, name, within=None):
        return (within or self.page).get_by_role("combobox", name=name, exact=True)

    def card(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def confirm(self, name):
        self.button(name, self.dialog).click()
        self.dialog.wait_for(state="detached")

    def figure(self, label):
        return self.page.locator(f".figure dt:text-is('{label}') + dd")

    def titles(self, card):
        return self.card(card).locator(".name")

    def star(self, card, title, name):
        label = re.compile("^Rate " + re.escape(title).replace("/", r"\/") + "(, now .*)?$")
        return self.button(name, self.card(card).get_by_role("toolbar", name=label))

    def pick_user(self, user_id):
        self.button("Pick a user").click()
        self.dialog.get_by_role("searchbox").fill(user_id)
        self.dialog.get_by_text(user_id, exact=True).click()

    @property
    def dialog(self):
        return self.page.get_by_role("dialog")

    def _note_message(self, message):
        # Chromium reports breaches of the content security policy as console errors.
        expected = self.expects_failed_requests and message.text.startswith("Failed to load resource")
        if message.type == "error" and not expected:
            self.faults.append(f"console: {message.text}")

    def _note_request(self, request):
        if not request.url.removeprefix("blob:").startswith(("data:", *(f"{origin}/" for origin in self.origins))):
            self.faults.append(f"request to {request.url}")
