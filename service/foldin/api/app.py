"""The ASGI application."""

import asyncio
import os
import signal
import sys

from starlette.middleware.cors import CORSMiddleware
from starlette.types import Receive, Scope, Send
from uvicorn.config import STARTUP_FAILURE
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from foldin.api.http.dispatcher import Dispatcher
from foldin.api.http.protocol import Protocol
from foldin.api.openapi import ROUTES
from foldin.api.pages import Pages
from foldin.errors import FoldinError
from foldin.runtime.child import tune_collector, when_parent_dies
from foldin.runtime.logs import configure_logs, log
from foldin.service import Service
from foldin.settings import Settings, load_settings


class App:
    def __init__(self, settings: Settings) -> None:
        self._service = Service(settings)
        self._dispatch = Dispatcher(self._service, ROUTES, Pages(self._service))
        # Outermost, so that errors carry CORS headers too. Any origin is safe by default, as there are no cookies.
        cors = CORSMiddleware(
            lambda scope, receive, send: self._dispatch(scope, receive, send, dict(scope["headers"])),
            allow_origins=settings.cors_origins,
            allow_methods=["GET", "HEAD", "POST", "PUT", "DELETE"],
            allow_headers=["*"],
            expose_headers=["Retry-After", "X-Request-Id"],
            max_age=7200,
        )
        self._with_middleware = ProxyHeadersMiddleware(cors, settings.trusted_proxies)  # type: ignore[arg-type]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._lifespan(receive, send)
        headers = dict(scope["headers"])
        if b"origin" in headers or b"x-forwarded-for" in headers:
            return await self._with_middleware(scope, receive, send)  # type: ignore[arg-type]
        return await self._dispatch(scope, receive, send, headers)

    async def _lifespan(self, receive: Receive, send: Send) -> None:
        """Listen at once, so that health checks are answered while the data loads. Other requests wait for it."""
        await receive()
        stop = asyncio.Event()
        running = asyncio.create_task(self._run(stop))
        await send({"type": "lifespan.startup.complete"})
        await receive()
        stop.set()
        await running
        await send({"type": "lifespan.shutdown.complete"})

    async def _run(self, stop: asyncio.Event) -> None:
        try:
            await self._service.run(stop)
        except Exception as error:
            log.critical("cannot serve", cause=str(error), exc_info=not isinstance(error, FoldinError))
            os._exit(STARTUP_FAILURE)


def create_app() -> App:
    """uvicorn calls this in each worker, once `foldin serve` has migrated the database."""
    settings = load_settings()
    configure_logs(settings)
    when_parent_dies(lambda: os.kill(os.getpid(), signal.SIGTERM))
    tune_collector()
    Protocol.configure(settings)
    sys.setswitchinterval(0.001)  # the longest that the loop and the writer wait for each other
    return App(settings)
