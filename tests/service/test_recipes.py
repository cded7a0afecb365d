"""The pages of recipes, run from top to bottom on generated data. Each section must give what its text promises."""

import csv
import random
import time
from collections import Counter

from tests.support.manual import answers, examples, run_examples
from tests.support.site import ADMIN_KEY, Server, eventually

DAY = 86_400
AISLES = {
    "tea": {"teapot": 20, "teacup": 6, "saucer": 4, "strainer": 3, "kettle": 25, "cosy": 8, "caddy": 9},
    "coffee": {"coffee": 7, "mug": 5, "grinder": 30, "filters": 2, "press": 22, "scales": 15, "frother": 12},
    "garden": {"spade": 18, "rake": 16, "gloves": 5, "seeds": 2, "twine": 1, "hose": 21, "trowel": 6},
}
PRICES = {product: price for aisle in AISLES.values() for product, price in aisle.items()}
SOLD_OUT = {"strainer", "filters"}
GENRES = {
    "Sci-Fi": ["alien", "aliens", "moon", "avatar", "gravity", "solaris", "arrival", "dune"],
    "Romance": ["titanic", "casablanca", "carol", "brooklyn", "atonement", "once", "ghost", "emma"],
    "Comedy": ["amelie", "airplane", "clue", "elf", "big", "babe", "tootsie", "juno"],
}
ONE_DIRECTOR = {"alien", "aliens", "avatar"}


def write(site, name, header, rows):
    site.write(name, "\n".join([header, *(",".join(map(str, row)) for row in rows)]))


def ids(answer):
    return [item["item_id"] for item in answer["items"]]


def stock_the_shop(site):
    """Each customer keeps to one aisle. A teapot goes with a teacup and a saucer, and Ada buys coffee every week."""
    generator, orders, start = random.Random(0), [], int(time.time()) - 77 * DAY
    for customer in range(90):
        aisle = list(list(AISLES.values())[customer % 3])
        for _ in range(2):
            basket = {*generator.sample(aisle, 2), "postage"}
            basket |= {"teacup", "saucer"} if "teapot" in basket else set()
            orders.append((f"c{customer}", sorted(basket), generator.randrange(70)))
    orders += [("ada", ["coffee"], day) for day in range(7, 71, 7)] + [("ada", ["mug", "grinder"], 1)]
    orders.append(("", ["rake"], 3))  # a guest's
    lines = [
        (customer, product, number, start + day * DAY)
        for number, (customer, basket, day) in enumerate(orders)
        for product in basket
    ]
    write(site, "orders.csv", "customer_id,sku,order_number,date", lines)
    products = [(product, product.title(), price, 0 if product in SOLD_OUT else 5) for product, price in PRICES.items()]
    write(site, "products.csv", "sku,name,price,stock", [*products, ("postage", "Postage", 3, 999)])
    feed = [*(row for row in products if row[0] != "hose"), ("new", "Glass teapot", 19, 5)]
    write(site, "feed.csv", "sku,name,price,stock", feed)


def test_the_shops_recipes(sqlite_site):
    stock_the_shop(sqlite_site)
    server = sqlite_site.serve()
    printed = run_examples(examples("docs/shop.md"), sqlite_site, server.url)

    *_, page = answers(printed["Home page"])
    own, trending = map(ids, page["rows"])
    assert set(own[:3]) == {"press", "scales", "frother"}
    assert len({*own, *trending} - SOLD_OUT - {"postage"}) == 8

    _, alternatives, cheaper = answers(printed["Product page"])
    assert len(set(ids(alternatives)) & AISLES["tea"].keys() - SOLD_OUT) == 4
    assert set(ids(cheaper)) == {"teacup", "saucer", "cosy", "caddy"}

    _, cart = answers(printed["Cart page"])
    assert (ids(cart)[0], cart["items"][0]["source"]) == ("saucer", "together")

    (again,) = answers(printed["Buy again"])
    assert (ids(again)[0], set(ids(again))) == ("coffee", {"coffee", "mug", "grinder"})

    _, cart = answers(printed["Stock"])
    assert len(set(ids(cart)) - {"saucer"}) == 3

    eventually(lambda: ids(server.get("/v1/items/new/similar"))[0] == "teapot", timeout=30)
    assert server.get("/v1/items/hose")["hidden"]

    (home,) = answers(printed["Measure it"])[-1]["variants"]
    assert (home["clicks"], home["purchases"], home["revenue"]) == (1, 1, 24.5)
    assert "kettle" in server.top("ada", include_seen="purchase", only_seen=True)  # although she also clicked it


def rate_the_films(site):
    """Each member likes most films of one genre, and dislikes six others."""
    generator, ratings = random.Random(0), []
    films = [(film, genre) for genre, own in GENRES.items() for film in own]
    for member in range(90):
        liked = list(GENRES.values())[member % 3]
        others = [film for film, _ in films if film not in liked]
        ratings += [(f"m{member}", film, generator.choice([4, 5])) for film in generator.sample(liked, 5)]
        ratings += [(f"m{member}", film, generator.choice([1, 2])) for film in generator.sample(others, 6)]
    write(site, "ratings.csv", "user,item,rating", ratings)
    rows = [(film, film.title(), genre, "Jo" if film in ONE_DIRECTOR else f"{film}'s own") for film, genre in films]
    write(site, "films.csv", "id,title,genres,director", rows)


def test_the_film_sites_recipes(sqlite_site):
    rate_the_films(sqlite_site)
    server, sections = sqlite_site.serve(), examples("docs/films-and-books.md")
    del sections["Two sites"]
    printed = run_examples(sections, sqlite_site, server.url)
    unseen = set(GENRES["Sci-Fi"]) - {"alien", "moon"}

    to_rate, found, _, _ = answers(printed["Welcome a new member"])
    assert Counter(item["categories"][0] for item in to_rate["items"]) == dict.fromkeys(GENRES, 2)
    assert set(ids(found)) == {"alien", "aliens"}

    (page,) = answers(printed["Home page"])
    picks, comedies, trending = map(ids, page["rows"])
    assert (set(picks) <= unseen, set(comedies) <= set(GENRES["Comedy"])) == (True, True)
    assert len({*picks, *comedies, *trending}) == 9
    assert page["rows"][0]["items"][0]["because"][0]["title"] == "Alien"

    stars, similar, by_director = answers(printed["Film page"])
    assert stars["rating"] > 3.5
    assert len(unseen.intersection(ids(similar))) == 3
    assert ids(by_director) == ["avatar"]

    assert ids(*answers(printed["Sort a watchlist"])) == ["aliens", "amelie"]

    rows = list(csv.DictReader((sqlite_site.folder / "picks.csv").read_text().splitlines()))
    assert Counter(Counter(row["user_id"] for row in rows).values()) == {5: 91}
    row = next(row for row in rows if row["user_id"] == "ada")
    server.post("/v1/events", {name: row[name] for name in ("user_id", "item_id", "list_id")} | {"type": "click"})
    assert server.get("/v1/admin/placements/email/results")["variants"][0]["clicks"] == 1


def test_a_second_site_has_its_own_folder_key_and_scale(sqlite_site):
    serve, rate = examples("docs/films-and-books.md")["Two sites"]
    command = serve.replace("foldin serve", " ".join(sqlite_site.command("serve"))).replace("8001", "0")
    books = Server(["sh", "-c", command], sqlite_site.environment(admin_key=None), sqlite_site.folder / "log")
    try:
        printed = run_examples({"rate": [rate]}, sqlite_site, books.url)
        assert answers(printed["rate"])[0]["accepted"] == 1
        assert books.using(ADMIN_KEY).http.get("/v1/users/ada/ratings").status_code == 401
        assert not sqlite_site.data_dir.exists()
    finally:
        books.kill()
