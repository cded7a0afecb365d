"""API keys. Only their hashes are stored."""

import hashlib
import secrets
from typing import Literal, NamedTuple

from foldin import clock
from foldin.errors import FoldinError
from foldin.store import tables
from foldin.store.connection import Transaction

KeyRole = Literal["admin", "server", "public"]
KEY_PREFIX = "foldin_"


class Key(NamedTuple):
    id: str
    name: str
    role: KeyRole
    digest: bytes
    created_at: int


def new_secret(role: KeyRole) -> str:
    return f"{KEY_PREFIX}{role}_{secrets.token_hex(24)}"


def hash_secret(secret: bytes) -> bytes:
    """A fast hash is enough: the stored keys are long and random."""
    return hashlib.sha256(secret).digest()


def create_key(tx: Transaction, name: str, role: KeyRole) -> tuple[Key, str]:
    secret = new_secret(role)
    key = Key(f"key_{secrets.token_hex(6)}", name, role, hash_secret(secret.encode()), clock.now())
    tx.execute(tables.keys.insert().values(key._asdict()))
    tx.announce("keys")
    return key, secret


def list_keys(tx: Transaction) -> list[Key]:
    return [Key._make(row) for row in tx.execute(tables.keys.select().order_by("created_at"))]


def revoke_key(tx: Transaction, key_id: str) -> None:
    if not tx.execute(tables.keys.delete().where(tables.keys.c.id == key_id)).rowcount:
        raise FoldinError("not_found", "No key has that id. The list of keys shows their ids.")
    tx.announce("keys")
