"""Feedback in the order in which it came."""

from typing import NamedTuple

import numpy as np

from foldin_core.arrays import Rows
from foldin_core.data.blocks import Histories, shards

_MOST_PAIRS = 3_000_000


class Sequences(NamedTuple):
    """One user's items after another's, each in the order in which the user first took them."""

    users: Rows
    items: Rows
    n_items: int

    @classmethod
    def of(cls, data: Histories, seed: int) -> "Sequences":
        """About the latest 3 million pairs that have a time. Those of one moment are shuffled."""
        step = 1 + len(data) // _MOST_PAIRS
        times = np.concatenate([shard.first_times[::step] for shard in shards(data)])
        since = max(np.quantile(times, max(1 - _MOST_PAIRS / len(data), 0), method="lower"), 1)
        random, users, items, first_user = np.random.default_rng(seed), [], [], 0
        for shard in shards(data):
            shard = shard.select(shard.first_times >= since)
            shuffled, own = random.permutation(len(shard)), shard.users()
            keys = own.astype(np.int64) << 32 | shard.first_times
            users.append(own + np.int32(first_user))
            items.append(shard.items[shuffled[keys[shuffled].argsort(kind="stable")]])
            first_user += shard.n_users
        return cls(np.concatenate(users), np.concatenate(items), data.n_items)
