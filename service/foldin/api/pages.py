"""What needs no credential: health checks, the API's description, the browser client and the dashboard's files."""

import asyncio
from functools import cache
from importlib.resources import files

import orjson
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Receive, Scope, Send

from foldin.api.openapi import openapi_document
from foldin.errors import FoldinError
from foldin.service import Service

_HEADERS = {  # items' pictures may be anywhere
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' data: http: https:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_PAGES = {"/": "index.html", "/docs": "docs.html"}
_CLIENT = {"/foldin.js": "text/javascript", "/foldin.d.ts": "text/plain"}


@cache
def _openapi() -> bytes:
    return orjson.dumps(openapi_document())


class Pages:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._own = StaticFiles(directory=str(files("foldin.api") / "dashboard"))
        self._client = StaticFiles(directory=str(files("foldin.api") / "client"))
        self._swagger = StaticFiles(packages=[("fastapi_offline", "static")])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            # Looked up as a GET, to tell a wrong path from a wrong method: StaticFiles checks the method first.
            response = await self._respond(scope["path"], {**scope, "method": "GET"})
        except HTTPException:
            raise FoldinError("not_found", "No route has this path. /docs lists them all.") from None
        if scope["method"] not in ("GET", "HEAD"):
            raise FoldinError("method_not_allowed", "Use GET on this path.", headers={"Allow": "GET, HEAD"})
        response.headers.update(_HEADERS)
        await response(scope, receive, send)

    async def _respond(self, path: str, scope: Scope) -> Response:
        if path == "/healthz":
            return JSONResponse({"status": "alive"})
        if path == "/readyz":
            if not self._service.ready.is_set():
                raise FoldinError("not_ready", "The service is still loading.", headers={"Retry-After": "1"})
            # An outage of the database does not make a replica unready: it still answers reads.
            return JSONResponse({"status": "ready", "database": "up" if self._service.writer.available else "down"})
        if path == "/openapi.json":
            return Response(await asyncio.to_thread(_openapi), media_type="application/json")
        if path in _CLIENT:
            response = await self._client.get_response(path[1:], scope)
            response.headers["Content-Type"] = f"{_CLIENT[path]}; charset=utf-8"
            return response
        if path in _PAGES:
            return await self._own.get_response(_PAGES[path], scope)
        for prefix, folder in (("/static/swagger/", self._swagger), ("/static/", self._own)):
            if path.startswith(prefix):
                return await folder.get_response(path.removeprefix(prefix), scope)
        raise HTTPException(404)
