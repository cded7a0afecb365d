"""What a route knows of its caller. The type of its ``call`` parameter says who may call it."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from typing import Annotated

from fastapi import Security
from fastapi.security import HTTPBearer
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from foldin.access.callers import RANK, Caller, Role, unauthorized
from foldin.errors import FoldinError
from foldin.memory.catalogue import EVERYTHING, View
from foldin.memory.memory import Memory
from foldin.service import Service
from foldin.store.api_keys import KEY_PREFIX

_NEEDED: dict[Role, str] = {
    "user": "a user token or a server key",
    "server": "a server key or the admin key",
    "admin": "the admin key",
}


async def identify(service: Service, headers: dict[bytes, bytes]) -> Caller:
    scheme, _, credential = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() != b"bearer" or not (credential := credential.strip()):
        raise unauthorized("Send a key or a user token in the header `Authorization: Bearer KEY`.")
    caller = service.access.identify(service.memory, credential)
    if caller is None and credential.startswith((KEY_PREFIX.encode(), b"eyJ")) and service.writer.available:
        await asyncio.sleep(0.01)  # so that a flood of wrong keys shares a few reads
        await service.writer.catch_up()  # the key may have been made elsewhere a moment ago
        caller = service.access.identify(service.memory, credential)
    if caller is None:
        raise unauthorized("The key or token is wrong, or was revoked.")
    return caller


class Call:
    def __init__(
        self, service: Service, caller: Caller, scope: Scope, receive: Receive, headers: dict[bytes, bytes]
    ) -> None:
        self.service, self.caller, self._scope, self._receive = service, caller, scope, receive
        self._headers, self._rows = headers, 0

    @property
    def memory(self) -> Memory:
        return self.service.writer.memory

    @property
    def from_browser(self) -> bool:
        return self.caller.role in ("user", "public")

    @property
    def view(self) -> View:
        return self.service.access.browser_view if self.from_browser else EVERYTHING

    def require(self, role: Role, what: str) -> None:
        if RANK[self.caller.role] < RANK[role]:
            raise FoldinError("forbidden", f"{what} needs {_NEEDED[role]}.")

    def act_for(self, user_ids: Iterable[str]) -> None:
        if self.from_browser:
            self.require("user", "user_id")
            if any(user_id != self.caller.user_id for user_id in user_ids):
                raise FoldinError("forbidden", "user_id: a user token acts for its own user only.")

    def count_as(self, rows: int) -> None:
        """Against a browser's rate limit, this request counts as at least so many rows."""
        if rows > self._rows and self.from_browser:
            self.service.rate_limits.charge(self.caller, (self._scope.get("client") or ("",))[0], rows, self._rows)
            self._rows = rows

    async def wait_for(self, seq: int) -> None:
        """Wait until that change shows. It may be the one that ends the caller's credential."""
        await self.service.wait_for(seq)
        self.caller = await identify(self.service, self._headers)

    @property
    def query_string(self) -> bytes:
        return bytes(self._scope["query_string"])

    def header(self, name: bytes) -> bytes:
        return self._headers.get(name, b"")

    async def body(self, limit: int, setting: str) -> AsyncIterator[bytes]:
        """In parts. It is refused as soon as it is known to pass ``limit`` bytes."""
        size, more = 0, True
        while more and max(size, int(self.header(b"content-length") or 0)) <= limit:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            size, more = size + len(message["body"]), message.get("more_body", False)
            yield message["body"]
        if more or size > limit:
            raise FoldinError("too_large", f"The body is larger than {limit:,} bytes ({setting}). Send it in parts.")


_bearer = HTTPBearer(scheme_name="key", description="An admin, server or public key, or a user token.")

PublicCall = Annotated[Call, Security(_bearer, scopes=["public"])]
UserCall = Annotated[Call, Security(_bearer, scopes=["user"])]
"""If the path has a ``user_id``, a token must be that user's."""
ServerCall = Annotated[Call, Security(_bearer, scopes=["server"])]
AdminCall = Annotated[Call, Security(_bearer, scopes=["admin"])]
CALL_TYPES: dict[Role, object] = {"public": PublicCall, "user": UserCall, "server": ServerCall, "admin": AdminCall}
