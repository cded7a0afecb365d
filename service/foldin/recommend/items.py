"""Reading the catalogue."""

import asyncio
from typing import cast

import numpy as np

from foldin.errors import FoldinError
from foldin.memory.catalogue import View
from foldin.memory.memory import Live
from foldin.memory.pairs import RATING_SUM, RATINGS, USERS
from foldin.schemas.answers import Item, ItemPage
from foldin.schemas.list_options import CategoryFilter, Page


def is_known(live: Live, key: int) -> bool:
    return bool(live.catalogue.recorded[key] or live.feedback.tallies[key].any())


def get_item(live: Live, item_id: str, view: View) -> Item:
    key = int(live.item_keys([item_id], view)[0])
    if not is_known(live, key):
        raise FoldinError("not_found", "No item has that id. An item exists once it has a record or feedback.")
    return _describe(live, key, view)


async def find_items(live: Live, text: str, chosen: CategoryFilter, page: Page, view: View) -> ItemPage:
    """The items with the most users first; in a search, after those whose title holds the words as a phrase."""
    catalogue, tallies = live.catalogue, live.feedback.tallies
    if view.shows_hidden:
        allowed = live.known_items() & catalogue.in_categories(chosen, len(catalogue))
    else:
        allowed = live.eligible_keys(chosen)

    def compute() -> tuple[list[int], int]:
        scores = tallies[: len(allowed), USERS].copy()
        matching = allowed
        if text.strip():
            keys, exact = catalogue.titles.search(text)
            keys, exact = keys[keys < len(allowed)], exact[keys < len(allowed)]
            matching = np.zeros_like(allowed)
            matching[keys] = allowed[keys]
            scores[keys[exact]] += scores.max() + 1
        found = catalogue.top(scores, matching, page.offset + page.n)
        return found[page.offset :].tolist(), int(matching.sum())

    keys, total = await asyncio.to_thread(compute)
    return {"items": [_describe(live, key, view) for key in keys if catalogue.ids[key]], "total": total}


def _describe(live: Live, key: int, view: View) -> Item:
    tally = live.feedback.tallies[key].tolist()
    return {
        "item_id": live.catalogue.ids[key],
        **live.catalogue.details(key, view),
        "hidden": bool(live.catalogue.hidden[key]),
        "rating_count": int(tally[RATINGS]),
        "rating_mean": cast(float, np.float32(tally[RATING_SUM] / tally[RATINGS])) if tally[RATINGS] else None,
    }
