"""Similar items, similar users and the vectors behind them."""

import asyncio
from functools import partial
from typing import Any

import numpy as np

from foldin.errors import FoldinError
from foldin.memory.active_model import ActiveModel
from foldin.memory.catalogue import EVERYTHING
from foldin.memory.memory import Memory
from foldin.memory.pairs import USERS
from foldin.memory.user_cache import User
from foldin.recommend.arranging import arranged
from foldin.recommend.picks import NO_PICKS, SIMILAR, SOURCES, Picks
from foldin.recommend.plans import Plan
from foldin.recommend.selection import Selection, finish_items, seen_keys
from foldin.schemas.answers import ItemVectors, SimilarItem, UserVectors, Vectors
from foldin.schemas.list_options import Page
from foldin.store.ids import Keys
from foldin_core.arrays import NO_FLOATS, NO_ROWS
from foldin_core.serving import Profile

MAX_SIMILAR_USERS = 1000
_USER_POOL, _AUDIENCE_POOL = 300, 100


async def similar_items(memory: Memory, item_id: str, user: User, plan: Plan) -> tuple[list[SimilarItem], Keys]:
    """Like `lists.recommend`. Popular items, labelled so, make up for what nothing else can say."""
    own = memory.catalogue.item_keys([item_id], plan.view)
    left_out = np.append(own, seen_keys(memory, user, plan.options.include_seen))
    selection = await Selection.of(memory, plan, user, own, left_out)
    whole = await selection.run(partial(arranged, selection, partial(_most_similar, own)))
    picks = whole.take(slice(plan.options.offset, None))
    ids, keys = memory.catalogue.ids, picks.keys.tolist()
    items: list[SimilarItem] = [
        {"item_id": ids[key], "score": score, "source": SOURCES[source]}
        for key, score, source in zip(keys, picks.scores, picks.sources.tolist(), strict=True)
    ]
    return finish_items(memory, items, keys, plan.options, plan.view), whole.keys


def _most_similar(own: Keys, selection: Selection, n: int) -> Picks:
    """By audience and by content. For an item with few users, the two add up like chances."""
    selection.expect_long_work()
    active, content, picks = selection.active, selection.content, NO_PICKS
    keys, scores, trust = NO_ROWS, NO_FLOATS, 1.0
    if content and content.has_terms[own[0] : own[0] + 1].any():
        users = float(selection.memory.feedback.tallies[own[0], USERS])
        keys, scores, trust = content.similar(own[0], users, selection.remaining())
    if active and (row := int(active.rows(own)[0])) >= 0:
        excluded, depth = active.rows(selection.left_out), n if trust == 1 else max(n, _AUDIENCE_POOL)
        rows, by_audience = active.model.similar_items(row, depth, allowed=selection.rows, exclude=excluded)
        picks = Picks.of(active.key_of_row[rows], by_audience * np.float32(trust), SIMILAR)
    if not len(keys):
        return picks.take(slice(n))
    if trust < 1:
        _, here, there = np.intersect1d(keys, picks.keys[:_AUDIENCE_POOL], assume_unique=True, return_indices=True)
        scores[here] += (1 - scores[here]) * picks.scores[there].clip(0)
    picks = picks.joined(Picks.of(keys, scores, SIMILAR))
    order = np.argsort(-picks.scores, kind="stable")
    return picks.take(order[np.sort(np.unique(picks.keys[order], return_index=True)[1])][:n])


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
