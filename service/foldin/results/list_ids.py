"""A list's id says where the list came from, and is signed for its user, so that it needs no row of its own."""

import hmac
from base64 import urlsafe_b64encode
from hashlib import blake2b
from typing import NamedTuple

from foldin import clock
from foldin.rules import LIST_ID_DAYS
from foldin.runtime import metrics

MARK_BYTES, _LONGEST = 12, 100


class Origin(NamedTuple):
    comparison: int
    """0 for a list without a placement."""
    variant: int
    model_version: int
    at: int
    has_user: int


def new_list_id(secret: str, origin: Origin, user_id: str | None) -> str:
    # The comparison has a fixed width, so that its ids sort together in any collation.
    return _signed(secret, "%016d.%d.%d.%x.%d" % origin, user_id or "")  # noqa: UP031


def origin_of(list_id: str) -> Origin:
    comparison, variant, version, at, has_user, _ = list_id.split(".")
    return Origin(int(comparison), int(variant), int(version), int(at, 16), int(has_user))


def ids_of(comparison: int | None) -> tuple[str, str]:
    """The range that holds the ids of a comparison's lists, or of all."""
    return ("0", "a") if comparison is None else (f"{comparison:016}", f"{comparison + 1:016}")


def honoured(secret: str, list_id: str | None, user_id: str | None, at: int | None = None) -> str | None:
    """The id, if this database gave it to that user or to a visitor with no id, and not too long before that time."""
    if not list_id:
        return None
    if len(list_id) <= _LONGEST and list_id.isascii():
        facts = list_id.rpartition(".")[0]
        if hmac.compare_digest(list_id, _signed(secret, facts, (user_id or "") if facts.endswith("1") else "")):
            moment = clock.now() if at is None else min(at, clock.now())
            if moment - origin_of(list_id).at <= LIST_ID_DAYS * clock.DAY:
                return list_id
    metrics.REFUSED_LIST_IDS.inc()
    return None


def mark(secret: str, message: bytes, purpose: bytes) -> bytes:
    return blake2b(message, digest_size=MARK_BYTES, key=secret.encode()[:64], person=purpose).digest()


def _signed(secret: str, facts: str, user_id: str) -> str:
    signature = mark(secret, f"{facts} {user_id}".encode(), b"list id")
    return f"{facts}.{urlsafe_b64encode(signature).decode()}"
