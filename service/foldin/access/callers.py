"""Who is calling: keys and tokens."""

import hmac
import time
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import jwt

from foldin.access.admin_key import load_admin_key
from foldin.errors import FoldinError
from foldin.memory.catalogue import View
from foldin.memory.memory import Memory
from foldin.settings import Settings
from foldin.store import api_keys, removal
from foldin.store.connection import Transaction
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
        self._admin = Caller("admin", api_keys.hash_secret(load_admin_key(settings)[0].encode()))
        public = settings.public_metadata
        self.browser_view = View(False, None if "*" in public else frozenset(name.casefold() for name in public))

    def identify(self, memory: Memory, credential: bytes) -> Caller | None:
        """None if the credential is neither a known key nor a token made by one."""
        hashed = api_keys.hash_secret(credential)
        if hmac.compare_digest(hashed, self._admin.key_digest):
            return self._admin
        if key := memory.credentials.keys.get(hashed):
            return Caller(key.role, hashed)
        return self._token_holder(memory, credential) if credential.count(b".") == 2 else None

    def issue_token(self, memory: Memory, caller: Caller, user_id: str, expires_at: int) -> str:
        key = memory.credentials.keys.get(caller.key_digest)
        # The database's clock, not its sequence number, which a restore would set back.
        claims = {"sub": user_id, "exp": expires_at, "clock": memory.state.clock}
        secret = _signing_secret(memory.state.secret, caller.key_digest)
        return jwt.encode(claims, secret, "HS256", {"kid": key.id if key else "admin"})

    def _token_holder(self, memory: Memory, token: bytes) -> Caller | None:
        try:
            maker, claims = _verified(
                token, memory.state.secret, self._admin.key_digest, memory.credentials.token_makers
            )
        except jwt.InvalidTokenError:
            return None
        if claims["exp"] <= time.time():
            raise unauthorized("The token has expired. Ask your server for a new one.")
        made_at = claims.get("clock", 0)
        if memory.credentials.erased_at.get(digest(claims["sub"]), 0) > made_at:
            raise unauthorized(_ERASED)
        return Caller("user", maker, claims["sub"], made_at, memory.state.seq)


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
