"""Reading the catalogue."""

import asyncio
from collections import Counter, defaultdict
from typing import cast

import numpy as np
import orjson

from foldin import clock
from foldin.errors import FoldinError
from foldin.memory.catalogue import EVERYTHING, View
from foldin.memory.eligibility import known_items
from foldin.memory.fields import metadata_of
from foldin.memory.memory import Memory
from foldin.memory.pairs import RATING_SUM, RATINGS, USERS, Pair
from foldin.memory.predicates import ANYTHING, AllOf
from foldin.memory.values import found_at, paths_in, scalars, typed
from foldin.recommend.filters import Filters
from foldin.schemas.answers import CategoryCount, Item, ItemFeedback, ItemPage, MetadataField, UserFeedback, ValueType
from foldin.schemas.list_options import FilterOptions, Page
from foldin.store.connection import Transaction
from foldin.store.ids import find_user_ids


def is_known(memory: Memory, key: int) -> bool:
    return bool(memory.catalogue.recorded[key] or memory.feedback.tallies[key].any())


def _known_key(memory: Memory, item_id: str, view: View) -> int:
    key = int(memory.catalogue.item_keys([item_id], view)[0])
    if not is_known(memory, key):
        raise FoldinError("not_found", "No item has that id. An item exists once it has a record or feedback.")
    return key


def look_up_item(memory: Memory, item_id: str, view: View) -> Item:
    key = _known_key(memory, item_id, view)
    item, row = _describe(memory, key, view), memory.catalogue.records.get(key)
    if row and row.embedding and view.shows_hidden:
        item["embedding"] = cast(list[float], row.embedding_array)
    return item


def item_feedback(tx: Transaction, memory: Memory, item_id: str, page: Page) -> ItemFeedback:
    """The users whose feedback is the latest come first."""
    users, pairs = memory.feedback.pairs_of_item(_known_key(memory, item_id, EVERYTHING))
    shown = np.lexsort((users, Pair.of(pairs).latest_time))[::-1][page.offset : page.offset + page.n]
    user_ids = find_user_ids(tx, users[shown].tolist()) if len(shown) else {}
    found: list[UserFeedback] = [
        {
            "user_id": user_ids[user],
            "rating": cast(float, np.float32(pair.rating)) if pair.is_rated else None,
            "types": [kind.name for kind in memory.event_types.in_memory if pair.types >> kind.key & 1],
            "timestamp": clock.to_iso(int(pair.latest_time) * clock.SECOND or None),
        }
        for user, pair in zip(users[shown].tolist(), map(Pair._make, pairs[shown].tolist()), strict=True)
        if user in user_ids
    ]
    return {"items": found, "total": len(users), "events": int(pairs["events"].sum())}


async def find_items(memory: Memory, options: FilterOptions, hidden: bool | None, page: Page, view: View) -> ItemPage:
    """The items with the most users first; in a search, after those whose title holds the words as a phrase."""
    catalogue = memory.catalogue
    predicate = AllOf(tuple(await Filters(catalogue, view).of_options(options.model_copy(update={"q": ""}))))
    visible, everything = (await memory.eligible(predicate)).keys, slice(len(catalogue))

    def compute() -> tuple[list[int], int]:
        matching = visible & (not hidden)
        if view.shows_hidden and hidden is not False:
            held_back = known_items(catalogue, memory.feedback, everything) & catalogue.hidden[everything]
            matching |= held_back & predicate.mask(catalogue, everything)
        scores = memory.feedback.tallies[everything, USERS].copy()
        if options.q.strip():
            keys, exact = catalogue.search.find(options.q)
            matching &= np.isin(np.arange(len(matching)), keys)
            scores[keys[exact & (keys < len(scores))]] += scores.max() + 1
        found = catalogue.top(scores, matching, page.offset + page.n)
        return found[page.offset :].tolist(), int(matching.sum())

    keys, total = await asyncio.to_thread(compute)
    return {"items": [_describe(memory, key, view) for key in keys if catalogue.ids[key]], "total": total}


async def count_categories(memory: Memory) -> list[CategoryCount]:
    """Of the items that lists may show, the largest first. Each is spelled as most of its items spell it."""
    column, visible = memory.catalogue.categories, (await memory.eligible(ANYTHING)).keys

    def compute() -> list[CategoryCount]:
        sizes = np.bincount(column.cell_of_key[: len(visible)][visible]).tolist()
        spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for content, size in zip(list(column.contents), sizes, strict=False):
            for folded, name in {name.casefold(): name for name in orjson.loads(content) if size}.items():
                spellings[folded][name] += size
        found = sorted((-each.total(), min(each, key=lambda name: (-each[name], name))) for each in spellings.values())
        return [{"name": name, "count": -count} for count, name in found]

    return await asyncio.to_thread(compute)


async def describe_fields(memory: Memory, public: View) -> list[MetadataField]:
    """Those that hold a value, by name."""
    rows = list(memory.catalogue.records.values())

    def compute() -> list[MetadataField]:
        counts, types = Counter[str](), defaultdict[str, Counter[ValueType]](Counter)
        for metadata in map(metadata_of, rows):
            for path in paths_in(metadata):
                if kinds := {typed(value)[0] for value in scalars(found_at(metadata, path))}:
                    counts[".".join(path)] += 1
                    types[".".join(path)].update(kinds)
        return [
            {
                "name": name,
                "type": max(sorted(types[name]), key=types[name].__getitem__),
                "types": dict(types[name]),
                "count": counts[name],
                "public": bool(memory.catalogue.fields.find(name, public.metadata_keys)),
            }
            for name in sorted(counts)
        ]

    return await asyncio.to_thread(compute)


def _describe(memory: Memory, key: int, view: View) -> Item:
    tally = memory.feedback.tallies[key].tolist()
    return {
        "item_id": memory.catalogue.ids[key],
        **cast(Item, memory.catalogue.details(key, view)),
        "hidden": bool(memory.catalogue.hidden[key]),
        "rating_count": int(tally[RATINGS]),
        "rating_mean": cast(float, np.float32(tally[RATING_SUM] / tally[RATINGS])) if tally[RATINGS] else None,
    }
