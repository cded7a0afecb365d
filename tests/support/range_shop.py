"""The generated shop, with records: each range of ten items has a name, and every two a brand."""

from tests.support.shop import ITEMS, shop_csv

KINDS = ["teapot", "cup", "saucer", "plate", "bowl", "jug", "tray", "tin", "apron", "towel"]


def range_name(item):
    """A word that no other range's begins like."""
    return f"{'bcdfghjk'[item // 10 % 8]}{'aeiou'[item // 80]}ndle"


def shop_items():
    return [
        {
            "item_id": str(item),
            "title": f"{range_name(item).title()} {KINDS[item % 10]}",
            "categories": ["Linen" if item % 10 > 7 else "China"],
            "metadata": {"price": 1 + item % 7, "stock": item % 5, "brand": f"maker{item // 20}", "cost": item % 3},
        }
        for item in range(ITEMS)
    ]


def stock(server):
    server.upload("events", shop_csv())
    server.post("/v1/items", shop_items())
    server.retrain()
    return server
