"""uvicorn's HTTP protocol, with fewer system calls, a limit on a request's head, and problem documents."""

import asyncio
from typing import Any, cast

import orjson
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from foldin.api import problems
from foldin.errors import FoldinError

_MAX_HEAD_BYTES = 2**16


class _GatheringTransport:
    """Sends what was written once the loop's turn ends, so that a response's head and body share a system call."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._parts = transport, list[bytes]()
        self._call_soon = asyncio.get_running_loop().call_soon
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if not self._parts:
            self._call_soon(self.flush)
        self._parts.append(data)

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def flush(self) -> None:
        parts, self._parts = self._parts, []
        if parts and not self.is_closing():
            self._transport.write(b"".join(parts))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class Protocol(HttpToolsProtocol):
    _head_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._gathering = _GatheringTransport(transport)
        self.transport = cast(asyncio.Transport, self._gathering)

    def on_response_complete(self) -> None:
        if len(self.tasks) == 1:  # among many requests, sending all answers together is quicker
            self._gathering.flush()
        super().on_response_complete()

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self.cycle and self.cycle.scope is self.scope:  # the head is complete
            self._head_bytes = 0
        elif self._head_bytes > _MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response("")

    def send_400_response(self, msg: str) -> None:
        detail = "This is not valid HTTP, or its address and headers pass 64 KiB. Send long lists in a POST body."
        body = orjson.dumps(problems.problem(FoldinError("malformed_request", detail), ""))
        head = f"HTTP/1.1 400 Bad Request\r\ncontent-type: {problems.MEDIA_TYPE}\r\ncontent-length: {len(body)}\r\n"
        self.transport.write(f"{head}connection: close\r\n\r\n".encode() + body)
        self.transport.close()
