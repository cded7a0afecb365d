"""Runs when FOLDIN_TEST_DATA names a folder of the public data sets."""

STAR_WARS = {"260", "1196"}
THE_OTHER_EPISODES = {"1210", "2628", "5378", "33493", "122886"}


def test_two_star_wars_films_bring_a_third_only_if_they_were_liked(sqlite_site, real_data):
    assert sqlite_site.json("import", "ratings", real_data / "ml-latest-small" / "ratings.csv")["changed"] == 100_836
    server = sqlite_site.serve()
    server.retrain()
    server.rate("fan", dict.fromkeys(STAR_WARS, 5))
    server.rate("critic", dict.fromkeys(STAR_WARS, 1))
    assert "1210" in server.top("fan", n=3)
    assert not THE_OTHER_EPISODES & set(server.top("critic"))
