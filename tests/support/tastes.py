"""A small generated site with two planted tastes: users and items of group ``a``, and of group ``b``."""

import random

GROUPS, USERS, ITEMS = "ab", 60, 20


def planted_ratings():
    """Each user likes half of their own group's items and dislikes a few of the other's."""
    generator, rows = random.Random(1), []
    for own, other in (GROUPS, GROUPS[::-1]):
        for user in range(USERS):
            liked = [(f"{own}{item}", generator.choice([4, 5, 5])) for item in generator.sample(range(ITEMS), 10)]
            disliked = [(f"{other}{item}", generator.choice([1, 1, 2])) for item in generator.sample(range(ITEMS), 2)]
            rows += [(f"fan-{own}{user}", item, rating) for item, rating in liked + disliked]
    return rows


def planted_csv():
    return "user_id,item_id,rating\n" + "".join(f"{user},{item},{rating}\n" for user, item, rating in planted_ratings())


def planted_items():
    return [
        {
            "item_id": f"{group}{item}",
            "title": f"{'Étoile' if group == 'a' else 'Prairie'} part {item}",
            "categories": [f"group-{group}", "even" if item % 2 == 0 else "odd", *["rare"] * (item == 7)],
            "metadata": {"part": item},
        }
        for group in GROUPS
        for item in range(ITEMS)
    ]


def plant(server):
    """Load the ratings and items through HTTP, and train."""
    rows = [
        {"user_id": user, "item_id": item, "rating": rating, "timestamp": 1e9}
        for user, item, rating in planted_ratings()
    ]
    server.post("/v1/ratings", rows)
    server.post("/v1/items", planted_items())
    server.retrain()
    return server
