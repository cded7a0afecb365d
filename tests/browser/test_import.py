from playwright.sync_api import expect

RATINGS = "".join(f"a{item},headless-{user},4\n" for item in range(3) for user in range(2))


def first_row(tab):
    return tab.card("Import").get_by_role("row").nth(1).get_by_role("cell")


def test_remedies_are_the_pages_own_controls_and_belong_to_one_file(tab, server):
    tab.expects_failed_requests = True
    before = server.stats()["seq"]
    tab.sign_in(server, "Data")
    tab.choose_file("ratings.csv", RATINGS)
    expect(first_row(tab)).to_contain_text(["a0", "headless-0"])
    tab.page.get_by_role("button", name="swap the users and the items").click()
    expect(first_row(tab)).to_contain_text(["headless-0", "a0"])
    expect(tab.figure("Users")).to_have_text("2")

    tab.choose_file("export.csv", "user,item,rating\nada,a1,90\n")
    expect(tab.page.get_by_role("alert")).to_contain_text("outside the scale")

    tab.choose_file("events.csv", "user,item,event\nada,a1,view\nada,a2,ogled\n")
    expect(tab.page.get_by_role("alert")).to_contain_text("'ogled' (1)")
    expect(tab.card("Import")).not_to_contain_text("--")
    tab.page.get_by_label("ogled").select_option("like")
    expect(first_row(tab)).to_contain_text(["ada", "a1", "view"])
    expect(tab.card("Import")).to_contain_text("ada" + "a2" + "like")
    assert server.stats()["seq"] == before


def test_a_file_that_changed_is_asked_for_again_and_an_outcome_is_kept(tab, server, tmp_path):
    tab.expects_failed_requests = True
    path, text = tmp_path / "ratings.csv", "user,item,rating\nimported,a1,5\nimported,a2,4\nimported,a3,\n"
    path.write_text(text)
    tab.sign_in(server, "Data")
    tab.page.get_by_label("File to import").set_input_files(path)
    tab.button("Import").wait_for()
    path.write_text(text + "imported,a4,3\n")
    tab.button("Import").click()
    expect(tab.page.get_by_role("alert")).to_contain_text("Choose it again")

    tab.page.get_by_label("File to import").set_input_files(path)
    tab.button("Import").click()
    tab.show("Keys")
    expect(tab.page.locator("#toasts .warn")).to_contain_text("Imported 3 ratings from ratings.csv. 1 row was skipped.")
    tab.page.reload()
    tab.show("Data")
    expect(tab.card("Latest import")).to_contain_text("rating is missing")
    assert server.delete("/v1/users/imported")["accepted"]


def test_an_import_with_no_answer_is_not_said_to_have_failed_or_succeeded(tab, server):
    tab.expects_failed_requests = True
    tab.sign_in(server, "Data")
    tab.choose_file("ratings.csv", RATINGS)
    tab.button("Import").wait_for()
    tab.page.route("**/v1/admin/imports/*", lambda route: route.abort())
    tab.button("Import").click()
    expect(tab.card("Latest import")).to_contain_text("Some or all of its rows may be stored")
