"""Reading the catalogue."""

import asyncio
from typing import cast

import numpy as np

from foldin.errors import FoldinError
from foldin.memory.catalogue import View
from foldin.memory.eligibility import known_items
from foldin.memory.memory import Memory
from foldin.memory.pairs import RATING_SUM, RATINGS, USERS
from foldin.schemas.answers import Item, ItemPage
from foldin.schemas.list_options import ItemFilter, Page


def is_known(memory: Memory, key: int) -> bool:
    return bool(memory.catalogue.recorded[key] or memory.feedback.tallies[key].any())


def look_up_item(memory: Memory, item_id: str, view: View) -> Item:
    key = int(memory.catalogue.item_keys([item_id], view)[0])
    if not is_known(memory, key):
        raise FoldinError("not_found", "No item has that id. An item exists once it has a record or feedback.")
    return _describe(memory, key, view)


async def find_items(memory: Memory, text: str, chosen: ItemFilter, page: Page, view: View) -> ItemPage:
    """The items with the most users first; in a search, after those whose title holds the words as a phrase."""
    catalogue, tallies = memory.catalogue, memory.feedback.tallies
    if view.shows_hidden:
        allowed = known_items(catalogue, memory.feedback) & catalogue.matching(chosen)
    else:
        allowed = memory.eligible(chosen).keys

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
    return {"items": [_describe(memory, key, view) for key in keys if catalogue.ids[key]], "total": total}


def _describe(memory: Memory, key: int, view: View) -> Item:
    tally = memory.feedback.tallies[key].tolist()
    return {
        "item_id": memory.catalogue.ids[key],
        **memory.catalogue.details(key, view),
        "hidden": bool(memory.catalogue.hidden[key]),
        "rating_count": int(tally[RATINGS]),
        "rating_mean": cast(float, np.float32(tally[RATING_SUM] / tally[RATINGS])) if tally[RATINGS] else None,
    }
