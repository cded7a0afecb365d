"""The dashboard as a site runs it: on Postgres, with two workers, behind a path prefix, and through outages."""

import signal

from playwright.sync_api import expect

from tests.support.postgres import Postgres, require_postgres
from tests.support.proxy import behind_prefix
from tests.support.site import Client, Site
from tests.support.tastes import planted_items


def test_changes_show_at_once_on_any_worker_and_every_card_outlives_an_outage(tab, tmp_path):
    require_postgres()
    tab.expects_failed_requests = True
    with Postgres() as postgres, Site(tmp_path, postgres.new_database()) as site:
        server = site.serve("--workers", 2)
        server.post("/v1/items", planted_items())
        server.rate("ada", {"a1": 5})
        with behind_prefix(server.url, "/recs") as url:
            tab.open(Client(url, None), "catalogue?item=a1")
            for button in ["Hide", "Show"] * 3:
                tab.button(button).click()
                expect(tab.page.get_by_text("This item is hidden")).to_have_count(int(button == "Hide"))
                tab.page.wait_for_function("() => !document.querySelector('[aria-busy]')")

            postgres.stop()
            expect(tab.page.locator("#outage")).to_contain_text("The database is down")
            tab.show("Overview")
            expect(tab.card("Service")).to_contain_text("Postgres, down")
            tab.page.evaluate("location.hash = '#/users?user=ada'")
            expect(tab.card("Ratings").get_by_role("alert")).to_contain_text("database")
            expect(tab.titles("Recommendations")).to_have_count(10)
            postgres.start()
            expect(tab.titles("Ratings")).to_have_text(["Étoile part 1"])
            expect(tab.page.get_by_role("alert")).to_have_count(0)

            for process in server.descendants():
                process.send_signal(signal.SIGSTOP)
            tab.show("Catalogue")
            expect(tab.page.locator("#outage")).to_contain_text("does not answer")
            expect(tab.card("Items").get_by_role("alert")).to_contain_text("does not answer")
            for process in server.descendants():
                process.send_signal(signal.SIGCONT)
            expect(tab.titles("Items")).to_have_count(20)
            expect(tab.page.get_by_role("alert")).to_have_count(0)

            tab.page.get_by_role("link", name="API docs").click()
            tab.page.get_by_text("Get counts, the model in use and traffic").click()
            tab.button("Try it out").click()
            tab.button("Execute").click()
            expect(tab.page.locator(".live-responses-table")).to_contain_text('"database": "postgresql"')
            tab.page.close()
