"""Keys and user tokens."""

import math
import time
from typing import Annotated, NotRequired

from fastapi import Body, Query
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from foldin import clock
from foldin.api.http.call import AdminCall, ServerCall
from foldin.api.http.route import new_router
from foldin.schemas.answers import Accepted
from foldin.schemas.bodies import After, example
from foldin.schemas.descriptions import Key, describe_key
from foldin.schemas.fields import Id, PathId, Time
from foldin.store import api_keys

router = new_router("Access")


class TokenRequest(BaseModel):
    model_config = example(user_id="ada", expires_in=3600)

    user_id: Id
    expires_in: int = Field(3600, ge=1, le=30 * 86_400, description="Seconds.")


class Token(TypedDict):
    token: str
    user_id: str
    expires_at: Time | None


class KeyRequest(BaseModel):
    model_config = example(name="storefront", role="server")

    name: PathId = Field(description="What the key is for.")
    role: api_keys.KeyRole


class NewKey(Key):
    key: str


class KeyList(TypedDict):
    items: list[Key]
    current: NotRequired[str]
    """The id of the key that asks, if it is one of these."""


@router.post("/v1/tokens")
async def create_token(
    call: ServerCall, query: Annotated[After, Query()], body: Annotated[TokenRequest, Body()]
) -> Token:
    """Make a token that a browser can hold for one user

    It ends when it expires, when the key that made it is revoked, or when the user is erased.
    """
    expires_at = math.ceil(time.time()) + body.expires_in
    token = call.service.access.issue_token(call.memory, call.caller, body.user_id, expires_at)
    return {"token": token, "user_id": body.user_id, "expires_at": clock.to_iso(expires_at * clock.SECOND)}


@router.post("/v1/admin/keys")
async def create_key(call: AdminCall, body: Annotated[KeyRequest, Body()]) -> NewKey:
    """Make a key

    It is shown this once; only its hash is stored.
    """
    (key, secret), _ = await call.service.writer.write(lambda tx: api_keys.create_key(tx, body.name, body.role))
    return {**describe_key(key), "key": secret}


@router.get("/v1/admin/keys")
async def list_keys(call: AdminCall) -> KeyList:
    """List the keys, without their secrets"""
    keys = await call.service.read(api_keys.list_keys)
    answer: KeyList = {"items": list(map(describe_key, keys))}
    if own := call.memory.credentials.keys.get(call.caller.key_digest):
        answer["current"] = own.id
    return answer


@router.delete("/v1/admin/keys/{key_id}")
async def revoke_key(call: AdminCall, key_id: PathId) -> Accepted:
    """Revoke a key and every token that it made"""
    _, seq = await call.service.writer.write(lambda tx: api_keys.revoke_key(tx, key_id))
    return {"accepted": 1, "seq": seq}
