"""Similar items, similar users and the vectors behind them."""

import asyncio
from typing import Any

import numpy as np

from foldin.errors import FoldinError
from foldin.memory.active_model import ActiveModel
from foldin.memory.catalogue import EVERYTHING, View
from foldin.memory.memory import Memory
from foldin.recommend.selection import Selection, finish_items
from foldin.schemas.answers import ItemVectors, SimilarItem, SimilarItems, UserVectors, Vectors
from foldin.schemas.list_options import Page, SimilarOptions
from foldin.store.ids import Keys
from foldin_core.arrays import Floats
from foldin_core.serving import Profile

MAX_SIMILAR_USERS = 1000
_USER_POOL = 300


async def similar_items(memory: Memory, item_id: str, options: SimilarOptions, view: View) -> SimilarItems:
    """Popular items, labelled so, make up for what the model cannot say."""
    own = memory.catalogue.item_keys([item_id], view)
    selection = Selection(memory, options, own, None)
    active = selection.active

    def compute() -> tuple[Keys, Floats, int]:
        keys, scores = own[:0], np.empty(0, np.float32)
        if active and (row := int(active.rows(own)[0])) >= 0:
            excluded = active.rows(selection.left_out)
            rows, scores = active.model.similar_items(
                row, selection.depth, allowed=selection.rows, exclude=excluded, diversity=options.diversity
            )
            keys = active.key_of_row[rows]
        if len(keys) == selection.depth:
            return keys, scores, len(keys)
        rest, _ = selection.popular(selection.depth - len(keys), keys)
        floor = np.full(len(rest), scores.min(initial=0), np.float32)
        return np.concatenate([keys, rest]), np.concatenate([scores, floor]), len(keys)

    keys, scores, similar = await selection.run(compute)
    ids = memory.catalogue.ids
    items: list[SimilarItem] = [
        {"item_id": ids[keys[place]], "score": scores[place], "source": "similar" if place < similar else "popular"}
        for place in range(options.offset, len(keys))
    ]
    items = finish_items(memory, items, keys[options.offset :].tolist(), options, view)
    return {"items": items, "model_version": active.version.version if active else None}


async def similar_users(memory: Memory, user_id: str, page: Page) -> list[tuple[int, float]]:
    """User keys and scores. Only the users who share most of the history are folded in and compared."""
    index = await memory.cf_index()
    active, feedback = memory.active_model, memory.feedback
    user_key = feedback.user_key(user_id)
    pairs = feedback.pairs(user_key)
    profile = active and active.profile(pairs)
    if not (active and profile and profile.personal):
        return []

    def compute() -> list[tuple[int, float]]:
        depth = min(page.offset + page.n, MAX_SIMILAR_USERS)
        pool = _USER_POOL if depth <= _USER_POOL // 3 else 2 * MAX_SIMILAR_USERS
        others = (user for user in index.closest_users(pairs["item"], pool).tolist() if user != user_key)
        profiles = ((user, active.profile(feedback.pairs(user))) for user in others)
        scored = [(user, _likeness(profile, other)) for user, other in profiles if other.personal]
        return sorted(scored, key=lambda entry: -entry[1])[page.offset : depth]

    return await asyncio.to_thread(compute)


def _likeness(one: Profile, other: Profile) -> float:
    """The cosine of what two users go for, averaged with that of how they rate it if both do."""
    vectors = [(one.reach.factors, other.reach.factors)]
    if one.rating and other.rating and one.rating.rated and other.rating.rated:
        vectors.append((one.rating.factors, other.rating.factors))
    cosines = [float(a @ b) / (float(a @ a) * float(b @ b) or 1.0) ** 0.5 for a, b in vectors]
    return round(max(-1.0, min(1.0, sum(cosines) / len(cosines))), 6)


def require_model(memory: Memory) -> ActiveModel:
    if memory.active_model is None:
        raise FoldinError("no_model", "There are no vectors before the first model. Post feedback, or retrain.")
    return memory.active_model


def item_vector(memory: Memory, item_id: str) -> ItemVectors:
    active = require_model(memory)
    row = int(active.rows(memory.catalogue.item_keys([item_id], EVERYTHING))[0])
    if row < 0:
        raise FoldinError("not_found", "This item has no vector. It gets one within seconds of its first feedback.")
    return {"item_id": item_id, **_vectors(active, active.model.item_embedding(row))}


def user_vector(memory: Memory, user_id: str) -> UserVectors:
    active, pairs = require_model(memory), memory.feedback.pairs(memory.feedback.user_key(user_id))
    if not len(pairs):
        raise FoldinError("not_found", "This user has no vector. They get one with their first feedback.")
    return {"user_id": user_id, **_vectors(active, active.model.user_embedding(active.profile(pairs)))}


def _vectors(active: ActiveModel, embedding: dict[str, Any]) -> Vectors:
    return {"rating": embedding["rating"], "reach": embedding["reach"], "model_version": active.version.version}
