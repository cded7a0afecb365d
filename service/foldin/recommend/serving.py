"""From a request to an answer: plan the list, make it, give it an id and count it."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from foldin.memory.catalogue import View
from foldin.memory.memory import Memory
from foldin.memory.placements import Variant
from foldin.memory.user_cache import User
from foldin.recommend import lists, similar
from foldin.recommend.plans import Plan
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

    async def page(self, rows: Sequence[ListOptions]) -> list[Recommendations]:
        """No row has an item that one above it has."""
        made, above = list[tuple[Plan, list[Recommendation], Keys]](), NO_ROWS
        for asked in rows:
            for plan, _, keys in made[-1:]:
                above = np.append(above, keys[plan.options.offset :])
            plan = await Plan.of(self.memory, asked, self.user_id, self.view, self.draft)
            candidates = asked.candidates if isinstance(asked, Row) else None
            made.append((plan, *await lists.recommend(self.memory, self.user, plan, candidates, above)))
        return [
            cast(Recommendations, {"items": items, "strategy": plan.options.strategy, **self.served(plan, keys)})
            for plan, items, keys in made
        ]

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
