"""Which items each user was shown lately."""

from collections import OrderedDict
from collections.abc import Iterable

import numpy as np

from foldin import clock
from foldin.memory.changes import Changes
from foldin.memory.pairs import Pair, Pairs
from foldin.rules import IMPRESSION_DAYS
from foldin.store.counts import Impression
from foldin.store.ids import Keys, hash_of
from foldin_core.arrays import NO_FLOATS, NO_ROWS, Floats

MOST_IMPRESSIONS, _MOST_FOR_A_USER = 1_000_000, 200
_HALF_LIFE = 2 * 86_400
_DEEPEST = 0.999


class Impressions:
    def __init__(self) -> None:
        self._by_user: OrderedDict[int, dict[int, int]] = OrderedDict()
        """By item key, the count and the latest Unix second, in one number. The latest are last."""
        self._size = 0
        self.read_until = 0
        """The ``written_at`` up to which it has those of the database."""

    def apply(self, changes: Changes) -> None:
        for stone in changes.tombstones:
            if stone.kind == "users" and (own := self._by_user.get(hash_of(stone.digest))):
                for item in [item for item, packed in own.items() if packed & 0xFFFFFFFF <= stone.at // clock.SECOND]:
                    del own[item]
                    self._size -= 1

    def put(self, rows: Iterable[Impression], *, add: bool = False) -> None:
        for user, item, shown, at in rows:
            own = self._by_user.setdefault(user, {})
            self._by_user.move_to_end(user)
            self._size -= len(own)
            count, second = divmod(own.pop(item, 0) * add, 2**32)
            own[item] = min(count + shown, 1000) << 32 | max(second, at // clock.SECOND)
            if len(own) > _MOST_FOR_A_USER:
                del own[next(iter(own))]
            self._size += len(own)
        while self._size > MOST_IMPRESSIONS:
            self._size -= len(self._by_user.popitem(last=False)[1])

    def sinking(self, user_hash: int, pairs: Pairs, rotation: float, now: int) -> tuple[Keys, Floats]:
        """The ascending keys that the user was shown and has not gone for since, and a factor for each one's score."""
        if not (own := self._by_user.get(user_hash)):
            return NO_ROWS, NO_FLOATS
        keys, packed = np.array(sorted(own.items())).T
        (shown, seconds), taken = np.divmod(packed, 2**32), pairs.compress(np.isin(pairs["item"], keys))
        ages, is_kept = (now - seconds).clip(0), now - seconds < IMPRESSION_DAYS * 86_400
        places = keys.searchsorted(taken["item"])
        is_kept[places] &= Pair.of(taken).latest_time < seconds[places]
        # Whole hours, so that a list stands still between them.
        factors = (1 - rotation * _DEEPEST) ** (np.sqrt(shown) * 0.5 ** (ages // 3600 * 3600 / _HALF_LIFE))
        return keys[is_kept].astype(np.int32), factors[is_kept].astype(np.float32)
