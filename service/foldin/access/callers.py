"""Who is calling, and how much they may send."""

import hmac
import math
import time
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import jwt
import limits

from foldin.access.admin_key import load_admin_key
from foldin.errors import FoldinError
from foldin.memory.catalogue import View
from foldin.memory.memory import Live
from foldin.settings import Settings
from foldin.store import keys, removal
from foldin.store.connection.transaction import Transaction
from foldin.store.ids import digest

Role = Literal["public", "user", "server", "admin"]
RANK: dict[Role, int] = {"public": 0, "user": 1, "server": 2, "admin": 3}
"""Each role may do what the lower ones may."""

_ERASED = "The token's user was erased. Ask your server for a new token."


class Caller(NamedTuple):
    role: Role
    key_digest: bytes
    """Of the key, or of the key that made the token."""
    user_id: str | None = None
    made_at: int = 0
    """A later erasure of its user ends a token."""
    checked_seq: int = 0
    """A token's user is known not to have been erased up to here."""

    def check_not_erased(self, tx: Transaction) -> None:
        """For a token's write, which may have waited behind the erasure of its user."""
        if self.user_id and removal.was_erased(tx, self.user_id, self.checked_seq, self.made_at):
            raise unauthorized(_ERASED)


def unauthorized(detail: str) -> FoldinError:
    return FoldinError("unauthorized", detail, headers={"WWW-Authenticate": "Bearer"})


class Access:
    def __init__(self, settings: Settings) -> None:
        self._admin = Caller("admin", keys.hash_secret(load_admin_key(settings)[0].encode()))
        self._rates = {
            "user": limits.parse_many(settings.token_rate_limit),
            "public": limits.parse_many(settings.public_rate_limit),
        }
        public = settings.public_metadata
        self.browser_view = View(False, None if "*" in public else frozenset(name.casefold() for name in public))
        self._limiter = limits.strategies.FixedWindowRateLimiter(limits.storage.MemoryStorage())

    def identify(self, live: Live, credential: bytes) -> Caller | None:
        """None if the credential is neither a known key nor a token made by one."""
        hashed = keys.hash_secret(credential)
        if hmac.compare_digest(hashed, self._admin.key_digest):
            return self._admin
        if key := live.keys.get(hashed):
            return Caller(key.role, hashed)
        return self._token_holder(live, credential) if credential.count(b".") == 2 else None

    def issue_token(self, live: Live, caller: Caller, user_id: str, expires_at: int) -> str:
        key = live.keys.get(caller.key_digest)
        # The database's clock, not its sequence number, which a restore would set back.
        claims = {"sub": user_id, "exp": expires_at, "clock": live.state.clock}
        secret = _signing_secret(live.state.secret, caller.key_digest)
        return jwt.encode(claims, secret, "HS256", {"kid": key.id if key else "admin"})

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

    def _token_holder(self, live: Live, token: bytes) -> Caller | None:
        try:
            maker, claims = _verified(token, live.state.secret, self._admin.key_digest, live.token_makers)
        except jwt.InvalidTokenError:
            return None
        if claims["exp"] <= time.time():
            raise unauthorized("The token has expired. Ask your server for a new one.")
        made_at = claims.get("clock", 0)
        if live.erased_at.get(digest(claims["sub"]), 0) > made_at:
            raise unauthorized(_ERASED)
        return Caller("user", maker, claims["sub"], made_at, live.state.seq)


def _signing_secret(database_secret: str, key_digest: bytes) -> bytes:
    """Tied to the key, so that a token dies with it; tied to the database, so that it does not betray a weak key."""
    return hmac.digest(database_secret.encode(), key_digest, "sha256")


@lru_cache(4096)
def _verified(
    token: bytes, database_secret: str, admin_digest: bytes, makers: frozenset[tuple[str, bytes]]
) -> tuple[bytes, dict[str, Any]]:
    """The digest of the key that made a token, and its claims. A wrong token raises, and so is not cached."""
    maker = dict(makers, admin=admin_digest).get(str(jwt.get_unverified_header(token).get("kid")))
    if maker is None:
        raise jwt.InvalidTokenError
    return maker, jwt.decode(token, _signing_secret(database_secret, maker), ["HS256"], {"verify_exp": False})
