"""Imports and exports."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from typing import Annotated, Any, cast

from fastapi import Query
from pydantic import Field
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send
from typing_extensions import TypedDict

from foldin import export, ingest
from foldin.api.http.call import AdminCall
from foldin.api.http.route import new_router
from foldin.errors import FoldinError
from foldin.rules import Kind
from foldin.runtime.cache import scratch_folder
from foldin.runtime.child import Abandoned, ChildFailed, run_in_child
from foldin.schemas.import_options import ImportOptions
from foldin.schemas.list_options import Options
from foldin.transfer.exporting import Exporter, ExportKind, Parts
from foldin.transfer.importing import import_file

router = new_router("Files")

_BINARY = {"schema": {"type": "string", "format": "binary"}}


class ExportQuery(Options):
    format: export.Format = Field("jsonl", description="JSON Lines and Parquet import back to identical data.")


class SkippedRows(TypedDict):
    cause: str
    count: int
    lines: list[int]
    example: str | None


class ImportReport(TypedDict):
    """`rows` = `accepted` + `duplicates` + `skipped`. `changed` counts the accepted rows that were new or different.

    `held_back` counts the skipped rows that are sound, but older than a delete of their user, item or feedback.
    `hidden` counts the items that a sync hid.
    """

    kind: Kind
    format: str
    encoding: str | None
    columns: dict[str, Any]
    rating_scale: str | None
    rows: int
    accepted: int
    duplicates: int
    skipped: int
    skipped_by_cause: list[SkippedRows]
    held_back: int
    hidden: int
    changed: int
    left_out: int
    skipped_purchases: int
    notes: list[str]
    remedies: list[ingest.Remedy]
    file_columns: list[str]
    first_rows: list[dict[str, Any]]
    users: int
    items: int
    types: dict[str, str]
    dry_run: bool
    seq: int


@router.post(
    "/v1/admin/imports/{kind}",
    openapi_extra={"requestBody": {"required": True, "content": {"application/octet-stream": _BINARY}}},
)
async def import_upload(call: AdminCall, kind: Kind, query: Annotated[ImportOptions, Query()]) -> ImportReport:
    """Import the file that is the body

    Delimited text, JSON Lines, a JSON array, Parquet or xlsx, plain or gzipped. With curl, use `--data-binary @FILE`.
    """
    service, settings = call.service, call.service.settings
    options = query.read_options()
    name = "upload.jsonl" if call.header(b"content-type").endswith((b"ndjson", b"jsonl")) else "upload"
    with ExitStack() as cleanup:
        try:
            path = cleanup.enter_context(scratch_folder(settings)) / "upload"
            with path.open("wb") as file:
                async for part in call.body(settings.max_upload_bytes, "FOLDIN_MAX_UPLOAD_BYTES"):
                    await asyncio.to_thread(file.write, part)
        except OSError as error:
            raise FoldinError("disk_unavailable", f"The upload cannot be kept: {error.strerror}.") from None
        # At full priority: others wait while an import holds the write lock.
        task = partial(run_in_child, import_file, settings, kind, path, name, options, polite=False)
        try:
            async with service.import_turn:
                report = await asyncio.to_thread(task, wanted=lambda _: not service.stopping)
        except (ChildFailed, Abandoned) as cause:
            detail = f"The import stopped ({str(cause) or 'the server is stopping'}). Send it again to complete it."
            raise FoldinError("interrupted", detail) from None
    if not options.dry_run:
        with suppress(FoldinError):  # the rows are stored, even if this server cannot load them now
            await service.settle()
    return cast(ImportReport, report)


@router.get(
    "/v1/admin/exports/{kind}",
    response_class=StreamingResponse,
    responses={200: {"content": dict.fromkeys(export.MEDIA_TYPES.values(), _BINARY)}},
)
async def export_data(call: AdminCall, kind: ExportKind, query: Annotated[ExportQuery, Query()]) -> StreamingResponse:
    """Export one consistent view of the data, as a stream"""
    exporter = Exporter(call.service.database, call.service.settings)
    parts = await asyncio.to_thread(exporter.stored, kind, query.format)
    headers = {"Content-Disposition": f'attachment; filename="{kind}.{query.format}"'}
    download = _Download(parts, export.MEDIA_TYPES[query.format], headers)
    await download.start()
    return download


class _Download(StreamingResponse):
    """Ends the export, and with it a transaction, as soon as its client has gone."""

    def __init__(self, parts: Parts, media_type: str, headers: dict[str, str]) -> None:
        super().__init__(self._stream(), media_type=media_type, headers=headers)
        self._parts, self._part = parts, cast(bytes | None, None)
        self._thread = ThreadPoolExecutor(1, "export")  # one, so that closing waits for a part in the making

    async def start(self) -> None:
        """Make the first part, while a failure can still be a problem document."""
        self._part = await self._next()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] == "HEAD":
            self._part = None
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._thread.submit(self._parts.close)
            self._thread.shutdown(wait=False)

    async def _stream(self) -> AsyncIterator[bytes]:
        while self._part is not None:
            yield self._part
            self._part = await self._next()

    async def _next(self) -> bytes | None:
        return await asyncio.wrap_future(self._thread.submit(next, self._parts, None))
