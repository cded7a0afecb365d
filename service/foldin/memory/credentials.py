"""What decides whether a key or a token is valid."""

from foldin.memory.changes import Changes
from foldin.store.api_keys import Key


class Credentials:
    def __init__(self) -> None:
        self.keys: dict[bytes, Key] = {}
        """By the hash of the secret."""
        self.token_makers: frozenset[tuple[str, bytes]] = frozenset()
        """The ids and hashes of the keys that may make tokens."""
        self.erased_at: dict[bytes, int] = {}
        """The time of each erasure, by the digest of the user's id."""

    def apply(self, changes: Changes) -> None:
        self.erased_at |= {stone.digest: stone.at for stone in changes.tombstones if stone.kind == "users"}
        if changes.keys is not None:
            self.keys = {key.digest: key for key in changes.keys}
            self.token_makers = frozenset((key.id, key.digest) for key in changes.keys if key.role != "public")
