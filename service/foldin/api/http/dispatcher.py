"""The path of every request: find its route, identify the caller, call the route and send the answer."""

import asyncio
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from random import getrandbits

import orjson
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foldin.api.http import problems
from foldin.api.http.call import Call, identify
from foldin.api.http.route import Route
from foldin.errors import STATUS, FoldinError
from foldin.runtime import metrics
from foldin.runtime.logs import log
from foldin.service import Service

_JSON = [(b"content-type", b"application/json")]
_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")


@dataclass
class _Node:
    """A tree of path segments. It is walked with the path still encoded, so that an id may hold a slash."""

    fixed: dict[bytes, "_Node"] = field(default_factory=dict)
    variable: "_Node | None" = None
    routes: dict[str, Route] = field(default_factory=dict)

    def add(self, route: Route) -> None:
        node = self
        for segment in route.path.split("/"):
            if segment.startswith("{"):
                node.variable = node.variable or _Node()
                node = node.variable
            else:
                node = node.fixed.setdefault(segment.encode(), _Node())
        node.routes.update(dict.fromkeys(route.methods or (), route))
        if "GET" in node.routes:
            node.routes["HEAD"] = node.routes["GET"]

    def find(self, path: bytes) -> tuple[dict[str, Route], list[bytes]]:
        node, values = self, []
        for segment in path.split(b"/"):
            if following := node.fixed.get(segment):
                node = following
            elif node.variable:
                node = node.variable
                values.append(segment)
            else:
                return {}, values
        return node.routes, values


class Dispatcher:
    """Paths that no route has go to ``pages``, which need no credential."""

    def __init__(self, service: Service, routes: Iterable[Route], pages: ASGIApp) -> None:
        self._service, self._pages = service, pages
        self._tree = _Node()
        for route in routes:
            self._tree.add(route)

    async def __call__(self, scope: Scope, receive: Receive, send: Send, headers: dict[bytes, bytes]) -> None:
        start, method = time.perf_counter(), scope["method"]
        request_id = headers.get(b"x-request-id")
        if not (request_id and _REQUEST_ID.fullmatch(request_id)):
            request_id = b"%016x" % getrandbits(64)
        routes, segments = self._tree.find(scope["raw_path"])
        route, call = routes.get(method), None
        try:
            if route is None:
                if routes:
                    allowed = ", ".join(routes)
                    raise FoldinError("method_not_allowed", f"Use {allowed} on this path.", headers={"Allow": allowed})
                return await self._pages(scope, receive, send)
            if not self._service.ready.is_set():
                await self._service.ready.wait()
            call = Call(self._service, await identify(self._service, headers), scope, receive, headers)
            answer = await route.invoke(call, segments, scope["query_string"])
            if not isinstance(answer, Response):
                status, extra = route.status_code or 200, _JSON
                answer = orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY)
        except ClientDisconnect:
            return None
        except (Exception, asyncio.CancelledError) as error:
            status, extra, answer = _refusal(error, request_id.decode(), trusted=bool(call and not call.from_browser))
        if isinstance(answer, Response):
            status = answer.status_code
            answer.raw_headers.append((b"x-request-id", request_id))
            await answer(scope, receive, send)
        else:
            own = [*extra, (b"content-length", b"%d" % len(answer)), (b"x-request-id", request_id)]
            head: Message = {"type": "http.response.start", "status": status, "headers": own}
            await send(head)
            await send({"type": "http.response.body", "body": answer})
        # The route's pattern, never its path: ids stay out of logs and metrics, and labels stay few.
        method, path = (method, route.path) if route else ("OTHER", "unmatched")
        metrics.REQUESTS.labels(method, path, status).inc()
        metrics.REQUEST_SECONDS.labels(method, path).observe(seconds := time.perf_counter() - start)
        if self._service.settings.access_log:
            facts = {"method": method, "route": path, "status": status, "ms": round(1000 * seconds, 2)}
            log.info("request", request_id=request_id.decode(), **facts)
        return None


def _refusal(error: BaseException, request_id: str, *, trusted: bool) -> tuple[int, list[tuple[bytes, bytes]], bytes]:
    if isinstance(error, asyncio.CancelledError):  # by uvicorn, once it has waited long enough to stop
        error = FoldinError("interrupted", "The server stopped before it could answer. The work may have been done.")
    elif not isinstance(error, FoldinError):
        log.error("a request failed", request_id=request_id, exc_info=error)
        error = FoldinError("internal_error", f"This is a fault in foldin. Its log has the cause, under {request_id}.")
    elif error.code == "database_unavailable" and not trusted:  # the cause names the database's address
        error = FoldinError(error.code, "The database is unavailable. Try again.", headers=error.headers)
    headers = {"content-type": problems.MEDIA_TYPE, **error.headers}
    encoded = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
    return STATUS[error.code], encoded, orjson.dumps(problems.problem(error, request_id))
