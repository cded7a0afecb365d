"""uvicorn's HTTP protocol, with limits on what a client can hold, problem documents and fewer system calls."""

import asyncio
import resource
from contextlib import suppress
from http import HTTPStatus
from itertools import chain
from typing import Any, ClassVar, Literal, cast

import httptools
import orjson
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from foldin.api.http import problems
from foldin.errors import STATUS, FoldinError
from foldin.runtime.logs import log
from foldin.settings import Settings

_MAX_HEAD_BYTES = 2**16
_LEAST_PROGRESS_BYTES = 8192
"""What a client must send of a body, or read of an answer, within each timeout."""
_MOST_FILES = 2**15
_MALFORMED = "This is not valid HTTP, or its address and headers pass 64 KiB. Send long lists in a POST body."


class _GatheringTransport:
    """Sends what was written once the loop's turn ends, so that a response's head and body share a system call."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._parts = transport, list[bytes]()
        self._call_soon = asyncio.get_running_loop().call_soon
        self.is_closing = transport.is_closing
        self.written = 0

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
            self._transport.write(data := b"".join(parts))
            self.written += len(data)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class Protocol(HttpToolsProtocol):
    _timeout: ClassVar[float]
    _most_connections: ClassVar[int]

    _reading: Literal["head", "body"] | None = "head"
    _head_bytes = _body_bytes = 0
    _plain_head = b""
    _refusal: FoldinError | None = None

    @classmethod
    def configure(cls, settings: Settings) -> None:
        """A quarter of the process's files is kept for the database, the caches and child processes."""
        files, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(files, min(most, _MOST_FILES)), most))
        cls._timeout = settings.client_timeout
        cls._most_connections = resource.getrlimit(resource.RLIMIT_NOFILE)[0] * 3 // 4

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._gathering = _GatheringTransport(transport)
        self.transport = cast(asyncio.Transport, self._gathering)
        self._waiting_since, self._progress = self.loop.time(), 0
        self._timer = self.loop.call_later(self._timeout / 4, self._check_deadline)
        if len(self.connections) > self._most_connections:
            self._make_room()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._refusal:
            return None
        self._unset_keepalive_if_required()
        self._head_bytes += len(data)
        try:
            self._parse(memoryview(data))
        except httptools.HttpParserError:
            return self._refuse(FoldinError("malformed_request", _MALFORMED))
        if self._head_bytes > _MAX_HEAD_BYTES:
            self._refuse(FoldinError("malformed_request", _MALFORMED))
        return None

    def _parse(self, data: memoryview) -> None:
        """The parser skips the body of a request that offers an upgrade, so that is read again without the offer."""
        while data:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                data, head, self._plain_head = data[upgrade.args[0] :], self._plain_head, b""
            self.parser = httptools.HttpRequestParser(self)
            self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
            self.parser.feed_data(head)
        return None

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._reading, self._waiting_since = "head", self.loop.time()

    def on_headers_complete(self) -> None:
        if self._head_bytes > _MAX_HEAD_BYTES < len(self.url) + sum(map(len, chain(*self.headers))):
            raise httptools.HttpParserError
        if not self.parser.should_upgrade():
            super().on_headers_complete()
            self._reading, self._head_bytes = "body", 0
        elif (method := self.parser.get_method()) == b"CONNECT":
            raise httptools.HttpParserError
        else:
            first = b"%b %b HTTP/%b" % (method, self.url, self.parser.get_http_version().encode())
            fields = (b"%b: %b" % field for field in self.headers if field[0] != b"upgrade")
            self._plain_head = b"\r\n".join([first, *fields, b"\r\n"])

    def on_body(self, body: bytes) -> None:
        super().on_body(body)
        self._head_bytes = 0
        self._body_bytes += 0 if self.cycle.response_complete else len(body)

    def on_message_complete(self) -> None:
        if not self._plain_head:
            super().on_message_complete()
            self._reading, self._head_bytes = None, 0

    def on_response_complete(self) -> None:
        self._waiting_since = self.loop.time()
        if len(self.tasks) == 1:  # among many requests, sending all answers together is quicker
            self._gathering.flush()
        super().on_response_complete()
        if self._refusal:
            self._refuse(self._refusal)

    @property
    def _is_answering(self) -> bool:
        return bool(self.cycle and not self.cycle.response_complete)

    @property
    def _waits_for_client(self) -> bool:
        if self.transport.get_write_buffer_size() or not self._is_answering:
            return True
        return self._reading == "body" and not (self.flow.read_paused or self.cycle.waiting_for_100_continue)

    def _check_deadline(self) -> None:
        now, unsent = self.loop.time(), self.transport.get_write_buffer_size()
        progress = self._body_bytes + self._gathering.written - unsent
        if not self._waits_for_client or progress >= self._progress + _LEAST_PROGRESS_BYTES:
            self._waiting_since, self._progress = now, progress
        self._timer = self.loop.call_later(self._timeout / 4, self._check_deadline)
        if now - self._waiting_since < (self._timeout if unsent or self._reading else self.timeout_keep_alive):
            return
        if unsent:
            self.transport.abort()
        elif self._reading and self.scope:
            detail = f"The request stalled for {self._timeout:g} s (FOLDIN_CLIENT_TIMEOUT). Nothing was stored."
            self._refuse(FoldinError("request_timeout", detail))
        else:
            self.transport.close()

    def _make_room(self) -> None:
        waiting = [each for each in cast(set[Protocol], self.connections) if each._waits_for_client]
        oldest = sorted(waiting, key=lambda each: each._waiting_since)[: 1 + self._most_connections // 10]
        log.warning("too many connections; closing those that have waited longest", limit=self._most_connections)
        for each in oldest:
            self.connections.discard(each)
            each.transport.abort()

    def _refuse(self, error: FoldinError) -> None:
        """End the connection, once the requests before the faulty one have their own answers."""
        is_own = self._reading == "body"  # whether the latest cycle is the faulty request's
        if self.pipeline or (self._is_answering and not is_own):
            self._refusal = error
            return
        if not (is_own and self.cycle.response_started):
            status, body = STATUS[error.code], orjson.dumps(problems.problem(error, ""))
            head = f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\ncontent-type: {problems.MEDIA_TYPE}\r\n"
            self.transport.write(f"{head}content-length: {len(body)}\r\nconnection: close\r\n\r\n".encode() + body)
        self.transport.close()
