"""Who is calling, and how much they may send."""

import hmac
import math
import time
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import jwt
import limits

from foldin.engine.admin_key import load_admin_key
from foldin.engine.live import Live
from foldin.errors import FoldinError
from foldin.settings import Settings
from foldin.store import keys, removal
from foldin.store.ids import digest
from foldin.store.transaction import Transaction

Role = Literal["public", "user", "server", "admin"]
RANK: dict[Role, int] = {"public": 0, "user": 1, "server": 2, "admin": 3}
"""Each role may do what the lower ones may."""

_ERASED = "The token's user was erased. Ask your server for a new token."


class Caller(NamedTuple):
    role: Role
    key_digest: bytes
    """Of the key, or of the key that made the token."""
    user_id: str | None = None
    checked_seq: int = 0
    """A token's user is known not to have been erased up to here."""

    def check_not_erased(self, tx: Transaction) -> None:
        """For a token's write, which may have waited behind the erasure of its user."""
        if self.user_id and removal.was_erased(tx, self.user_id, self.checked_seq):
            raise unauthorized(_ERASED)


def unauthorized(detail: str) -> FoldinError:
    return FoldinError("unauthorized", detail, headers={"WWW-Authenticate": "Bearer"})


class Access:
    def __init__(self, settings: Settings) -> None:
        self._admin = Caller("admin", keys.hash_secret(load_admin_key(settings)[0].encode()))
        self._rates = {
            "user": limits.parse(settings.token_rate_limit),
            "public": limits.parse(settings.public_rate_limit),
        }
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
        claims = {"sub": user_id, "exp": expires_at, "seq": live.state.seq}
        secret = _signing_secret(live.state.secret, caller.key_digest)
        return jwt.encode(claims, secret, "HS256", {"kid": key.id if key else "admin"})

    def charge(self, caller: Caller, address: str, rows: int) -> None:
        """Count ``rows`` against a token's user or a public key's client address."""
        rate, who = self._rates[caller.role], caller.user_id or address
        if rows <= rate.amount and self._limiter.test(rate, caller.role, who, cost=rows):
            self._limiter.hit(rate, caller.role, who, cost=rows)
            return
        wait = max(1, math.ceil(self._limiter.get_window_stats(rate, caller.role, who).reset_time - time.time()))
        remedy = "Send fewer rows at a time." if rows > rate.amount else f"Try again in {wait} s."
        detail = f"This credential may send {rate} (requests, or rows of a batch). {remedy}"
        raise FoldinError("rate_limited", detail, headers={"Retry-After": str(wait)})

    def _token_holder(self, live: Live, token: bytes) -> Caller | None:
        key_id = _key_id(token)
        maker = self._admin.key_digest if key_id == "admin" else live.token_makers.get(key_id)
        claims = maker and _verified_claims(token, live.state.secret, maker)
        if not maker or not claims:
            return None
        if claims["exp"] <= time.time():
            raise unauthorized("The token has expired. Ask your server for a new one.")
        if live.erased_at.get(digest(claims["sub"]), 0) > claims["seq"]:
            raise unauthorized(_ERASED)
        return Caller("user", maker, claims["sub"], max(claims["seq"], live.state.seq))


def _signing_secret(database_secret: str, key_digest: bytes) -> bytes:
    """Tied to the key, so that a token dies with it; tied to the database, so that it does not betray a weak key."""
    return hmac.digest(database_secret.encode(), key_digest, "sha256")


@lru_cache(4096)
def _key_id(token: bytes) -> str:
    try:
        return str(jwt.get_unverified_header(token).get("kid"))
    except jwt.InvalidTokenError:
        return ""


@lru_cache(4096)
def _verified_claims(token: bytes, database_secret: str, key_digest: bytes) -> dict[str, Any] | None:
    try:
        return jwt.decode(token, _signing_secret(database_secret, key_digest), ["HS256"], {"verify_exp": False})
    except jwt.InvalidTokenError:
        return None
