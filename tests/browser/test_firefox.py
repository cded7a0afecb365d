from tests.browser.tab import VIEWS
from tests.support.site import ADMIN_KEY


def test_every_view_works_in_firefox_and_back_does_not_undo_signing_out(firefox, server):
    firefox.command("Navigate", url=f"{server.url}/#key={ADMIN_KEY}")
    firefox.find("//p[.='Healthy']")
    for view in VIEWS:
        firefox.click(f"//nav/a[.='{view}']")
        firefox.find(f"//main[.//h1[.='{view}'] and not(.//*[@aria-busy or @role='alert' or .='Loading…'])]")

    firefox.click("//nav/a[.='Explorer']")
    firefox.type("//input[@type='search']", "prairie part 12")
    firefox.click("//ul[count(li)=1]//button[@aria-label='5 of 5']")
    firefox.find("//section[@aria-label='Recommendations']//li[1]//p[.='Because of Prairie part 12']")

    firefox.click("//a[.='API docs']")
    firefox.find("//button[contains(@class, 'authorize locked')]")
    firefox.click("//header/a")
    firefox.find("//p[.='Healthy']")
    firefox.click("//button[.='Sign out']")
    firefox.find("//main[@id='sign-in' and not(@hidden)]")
    firefox.command("Back")
    firefox.find("//button[contains(@class, 'authorize unlocked')]")
