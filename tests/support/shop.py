"""A small generated shop whose feedback has an order.

Item ``i`` is in range ``i // 10``. A visit walks up one range, mostly a step at a time, and often ends at a best
seller: items 0 to 2. Half the time the range is one of the customer's two favourites. Every third customer has a
staple, which they buy on each visit.
"""

import random

ITEMS, USERS = 400, 600
START, DAY = 1_700_000_000, 86_400
END = START + 200 * DAY


def shop_rows(repeats=True):
    """The user, the item and the time of each purchase."""
    generator, rows = random.Random(2), []
    for user in range(USERS):
        favourites, staple = generator.sample(range(1, ITEMS // 10), 2), generator.randrange(ITEMS)
        for start in sorted(generator.sample(range(START, END, 7200), generator.randint(2, 7))):
            first = 10 * generator.choice([*favourites, *generator.sample(range(1, ITEMS // 10), 2)])
            items = [generator.randrange(10)]
            while len(items) < 4:
                items.append(items[-1] + generator.choice([1, 1, 1, 2]))
            items = [first + place % 10 for place in items] + [generator.randrange(3)] * (generator.random() < 0.5)
            items = [staple] * (repeats and user % 3 == 0) + items
            rows += [(user, item, start + 60 * step) for step, item in enumerate(items)]
    return rows


def shop_csv():
    return "user_id,item_id,type,timestamp\n" + "".join(f"u{u},{i},purchase,{t}\n" for u, i, t in shop_rows())
