"""From a request to an answer: plan the list, make it, give it an id and count it."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
import orjson

from foldin.memory.catalogue import View
from foldin.memory.memory import Memory
from foldin.memory.placements import Variant
from foldin.memory.user_cache import CachedPage, User
from foldin.recommend import lists, similar
from foldin.recommend.plans import Plan
from foldin.recommend.predictions import has_ratings
from foldin.results.counter import ListCounter
from foldin.results.list_ids import new_list_id
from foldin.schemas.answers import Recommendation, Recommendations, Served, SimilarItems
from foldin.schemas.bodies import Row
from foldin.schemas.list_options import ListOptions, SimilarOptions
from foldin.store.ids import Keys
from foldin_core.arrays import NO_ROWS


class Audience(NamedTuple):
    """Whom lists are made for."""

    memory: Memory
    counter: ListCounter | None
    """None if they are not shown to anyone."""
    view: View
    user_id: str | None
    user: User
    draft: Variant | None = None
    """Of a placement that is not stored."""

    async def recommendations(self, asked: ListOptions) -> Recommendations:
        return (await self.page([asked]))[0]

    async def cached_recommendations(self, asked: ListOptions, query: bytes) -> Recommendations:
        """For a stored user. The items are kept as JSON, under the ``query`` that asked, while their inputs stand."""
        memory, plan = self.memory, await Plan.of(self.memory, asked, self.user_id, self.view, None)
        user = self.user if plan.active is memory.active_model else memory.user(self.user_id or "")  # after a load
        cache, key = memory.pages(), (user.key, query, self.view)
        edits = memory.catalogue.journal.position, memory.feedback.journal.position
        inputs = user.revision, plan.active and plan.active.revision, plan.variant, edits, has_ratings(memory)
        if (found := cache.get(key, inputs)) and found.ranking.holds_at(plan.at):
            return self._answer(plan, found.items, found.keys)
        items, keys, ranking = await lists.recommend(memory, user, plan, None, NO_ROWS)
        # Through a view, because what orjson returns holds kilobytes to spare.
        text = bytes(memoryview(orjson.dumps(items, option=orjson.OPT_SERIALIZE_NUMPY)))
        if ranking:
            size = len(text) + len(query) + keys.nbytes + ranking.size
            cache.add(key, inputs, CachedPage(orjson.Fragment(text), keys, ranking), size)
        return self._answer(plan, orjson.Fragment(text), keys)

    async def page(self, rows: Sequence[ListOptions]) -> list[Recommendations]:
        """No row has an item that one above it has."""
        made, above = list[tuple[Plan, lists.Page]](), NO_ROWS
        for asked in rows:
            for plan, page in made[-1:]:
                above = np.append(above, page.keys[plan.options.offset :])
            plan = await Plan.of(self.memory, asked, self.user_id, self.view, self.draft)
            candidates = asked.candidates if isinstance(asked, Row) else None
            made.append((plan, await lists.recommend(self.memory, self.user, plan, candidates, above)))
        return [self._answer(plan, page.items, page.keys) for plan, page in made]

    def _answer(self, plan: Plan, items: list[Recommendation] | orjson.Fragment, keys: Keys) -> Recommendations:
        return cast(Recommendations, {"items": items, "strategy": plan.options.strategy, **self.served(plan, keys)})

    async def similar_items(self, item_id: str, asked: SimilarOptions) -> SimilarItems:
        plan = await Plan.of(self.memory, asked, self.user_id, self.view, self.draft)
        items, keys = await similar.similar_items(self.memory, item_id, self.user, plan)
        return cast(SimilarItems, {"items": items, **self.served(plan, keys)})

    def served(self, plan: Plan, keys: Keys) -> Served:
        origin = plan.origin()
        if self.counter:
            self.counter.count_list(self.memory, origin, plan.user_hash)
        list_id = new_list_id(self.memory.state.secret, origin, self.user_id)
        served: Served = {
            "model_version": origin.model_version or None,
            "list_id": list_id,
            "next": plan.next_cursor(keys, self.memory.state.secret),
        }
        if plan.variant:
            served["variant"] = plan.variant.name
        return served
