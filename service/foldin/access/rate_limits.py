"""How much a browser may ask for."""

import math
import time

import limits

from foldin.access.callers import Caller
from foldin.errors import FoldinError
from foldin.settings import Settings


class RateLimits:
    def __init__(self, settings: Settings) -> None:
        self._rates = {
            "user": limits.parse_many(settings.token_rate_limit),
            "public": limits.parse_many(settings.public_rate_limit),
        }
        self._limiter = limits.strategies.FixedWindowRateLimiter(limits.storage.MemoryStorage())

    def charge(self, caller: Caller, address: str, rows: int, charged: int) -> None:
        """Count a request's ``rows``, less those ``charged`` already, against a token's user or a client's address."""
        rates, who, cost = self._rates[caller.role], (caller.role, caller.user_id or address), rows - charged
        for rate in rates:
            if rows > rate.amount:
                detail = f"This request counts as {rows:,} rows, and this credential may send {rate}. Ask for less."
                raise FoldinError("too_large", detail)
        if spent := [rate for rate in rates if not self._limiter.test(rate, *who, cost=cost)]:
            free_at, limit = max((self._limiter.get_window_stats(rate, *who).reset_time, str(rate)) for rate in spent)
            wait = max(1, math.ceil(free_at - time.time()))
            detail = f"This credential may send {limit} (requests, or rows of a batch). Try again in {wait} s."
            raise FoldinError("rate_limited", detail, headers={"Retry-After": str(wait)})
        for rate in rates:
            self._limiter.hit(rate, *who, cost=cost)
