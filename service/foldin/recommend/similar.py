"""Similar items, similar users and the vectors behind them."""

import asyncio
from typing import Any

import numpy as np

from foldin.errors import FoldinError
from foldin.memory.active_model import Served
from foldin.memory.catalogue import EVERYTHING, View
from foldin.memory.memory import Live
from foldin.recommend.selection import Selection, finish_items
from foldin.schemas.answers import ItemVectors, SimilarItem, SimilarItems, UserVectors, Vectors
from foldin.schemas.list_options import Page, SimilarOptions
from foldin_core.arrays import Floats, Rows
from foldin_core.serving import Profile

MAX_SIMILAR_USERS = 1000
_USER_POOL = 300


async def similar_items(live: Live, item_id: str, options: SimilarOptions, view: View) -> SimilarItems:
    """Popular items, labelled so, make up for what the model cannot say."""
    own = live.item_keys([item_id], view)
    selection = Selection(live, options, own, None)
    served = selection.served

    def compute() -> tuple[Rows, Floats, int]:
        keys, scores = own[:0], np.empty(0, np.float32)
        if served and (row := int(served.rows(own)[0])) >= 0:
            excluded = served.rows(selection.left_out)
            rows, scores = served.model.similar_items(
                row, selection.depth, allowed=selection.rows, exclude=excluded, diversity=options.diversity
            )
            keys = served.key_of_row[rows]
        if len(keys) == selection.depth:
            return keys, scores, len(keys)
        rest, _ = selection.popular(selection.depth - len(keys), keys)
        floor = np.full(len(rest), scores.min(initial=0), np.float32)
        return np.concatenate([keys, rest]), np.concatenate([scores, floor]), len(keys)

    keys, scores, similar = await selection.run(compute)
    ids = live.catalogue.ids
    items: list[SimilarItem] = [
        {"item_id": ids[keys[place]], "score": scores[place], "source": "similar" if place < similar else "popular"}
        for place in range(options.offset, len(keys))
    ]
    items = finish_items(live, items, keys[options.offset :].tolist(), options, view)
    return {"items": items, "model_version": served.version.version if served else None}


async def similar_users(live: Live, user_id: str, page: Page) -> list[tuple[int, float]]:
    """User keys and scores. Only the users who share most of the history are folded in and compared."""
    crowd = await live.crowd.view(live.feedback, live.state)
    served, feedback = live.served, live.feedback
    asker = feedback.user_key(user_id)
    pairs = feedback.pairs(asker)
    profile = served and served.profile(pairs)
    if not (served and profile and profile.personal):
        return []

    def compute() -> list[tuple[int, float]]:
        depth = min(page.offset + page.n, MAX_SIMILAR_USERS)
        pool = _USER_POOL if depth <= _USER_POOL // 3 else 2 * MAX_SIMILAR_USERS
        others = (user for user in crowd.closest_users(pairs["item"], pool).tolist() if user != asker)
        profiles = ((user, served.profile(feedback.pairs(user))) for user in others)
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


def require_model(live: Live) -> Served:
    if live.served is None:
        raise FoldinError("no_model", "There are no vectors before the first model. Post feedback, or retrain.")
    return live.served


def item_vector(live: Live, item_id: str) -> ItemVectors:
    served = require_model(live)
    row = int(served.rows(live.item_keys([item_id], EVERYTHING))[0])
    if row < 0:
        raise FoldinError("not_found", "This item has no vector. It gets one within seconds of its first feedback.")
    return {"item_id": item_id, **_vectors(served, served.model.item_embedding(row))}


def user_vector(live: Live, user_id: str) -> UserVectors:
    served, pairs = require_model(live), live.feedback.pairs(live.feedback.user_key(user_id))
    if not len(pairs):
        raise FoldinError("not_found", "This user has no vector. They get one with their first feedback.")
    return {"user_id": user_id, **_vectors(served, served.model.user_embedding(served.profile(pairs)))}


def _vectors(served: Served, embedding: dict[str, Any]) -> Vectors:
    return {"rating": embedding["rating"], "reach": embedding["reach"], "model_version": served.version.version}
