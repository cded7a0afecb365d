"""The route class. A route is declared once, in FastAPI's way, and that gives both its schema and how it is called.

FastAPI's own request handling costs several times what a list does, so it is not used: `Route` reads the signature
once, and from then on only runs pydantic's validators. A route that declares anything more fails at import.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from inspect import iscoroutinefunction, signature
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints
from urllib.parse import parse_qsl, unquote_to_bytes

from fastapi import APIRouter, params
from fastapi.routing import APIRoute
from pydantic import BaseModel, TypeAdapter, ValidationError

from foldin.api.http.call import CALL_TYPES, Call
from foldin.api.http.problems import invalid
from foldin.errors import FoldinError
from foldin.schemas.list_options import Options

_BROWSER_BODY_BYTES = 2**20
_BYTES_PER_ROW = 8192
"""Against a rate limit, a large body counts as rows before it is even parsed."""
_CACHED_QUERY_BYTES = 256
_FASTAPI_MARKS = (params.Depends, params.Param, params.Body)
_HONOURED_OPTIONS = {"methods", "status_code"} | {  # and those that only describe the route
    *("tags", "summary", "description", "deprecated", "responses", "response_model", "response_class", "openapi_extra")
}


class Route(APIRoute):
    """Endpoints are ``async`` and take ``call``, their path parameters, and optionally ``query`` and ``body``."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        hints = get_type_hints(endpoint, include_extras=True)
        if faults := list(_ignored_parts(path, endpoint, hints, options)):
            raise TypeError(f"The dispatcher cannot honour the route {endpoint.__name__}: {'; '.join(faults)}.")
        options["operation_id"] = endpoint.__name__
        super().__init__(path, endpoint, **options)
        self.role = next(role for role, kind in CALL_TYPES.items() if kind == hints["call"])
        self._path_validators = [
            (name, TypeAdapter(hints[name]).validator.validate_python) for name in self.param_convertors
        ]
        self._takes_query = "query" in hints
        self._query_model: type[BaseModel] = get_args(hints["query"])[0] if self._takes_query else Options
        self._repeatable = {
            name for name, field in self._query_model.model_fields.items() if get_origin(field.annotation) is tuple
        }
        self._parse_short_query = lru_cache(1024)(self._parse_query)
        self._body = _BodyReader(get_args(hints["body"])[0]) if "body" in hints else None

    async def invoke(self, call: Call, segments: list[bytes], query_string: bytes) -> Any:
        if call.caller.role != "admin":
            call.count_as(1)
            call.require(self.role, "This route")
        arguments = {}
        for (name, validate), segment in zip(self._path_validators, segments, strict=True):
            try:
                arguments[name] = validate((unquote_to_bytes(segment) if b"%" in segment else segment).decode())
            except ValidationError as error:
                raise invalid(error, name) from None
            except UnicodeDecodeError:
                raise FoldinError("invalid_request", f"{name}: percent-encode it as UTF-8.") from None
        if "user_id" in arguments and call.from_browser:
            call.act_for([arguments["user_id"]])
        parse = self._parse_short_query if len(query_string) < _CACHED_QUERY_BYTES else self._parse_query
        query, after = parse(query_string)
        if self._takes_query:
            arguments["query"] = query
        if self._body:
            arguments["body"] = await self._body.read(call)
        if after:
            await call.wait_for(after)
        return await self.endpoint(call, **arguments)

    def _parse_query(self, query_string: bytes) -> tuple[BaseModel, int | None]:
        values: dict[str, Any] = {}
        try:
            entries = parse_qsl(query_string.decode(), keep_blank_values=True, errors="strict")
        except UnicodeDecodeError:
            raise FoldinError("invalid_request", "query: percent-encode it as UTF-8.") from None
        for name, value in entries:
            if name in self._repeatable:
                values.setdefault(name, []).append(value)
            elif name in values:
                raise FoldinError("invalid_request", f"{name[:100]}: give this parameter once.")
            else:
                values[name] = value
        try:
            query = self._query_model.model_validate(values)
        except ValidationError as error:
            raise invalid(error, "query") from None
        return query, getattr(query, "after", None)


def _ignored_parts(
    path: str, endpoint: Callable[..., Any], hints: dict[str, Any], options: dict[str, Any]
) -> Iterator[str]:
    """What FastAPI would act on and `Route.invoke` would not, such as a guard that would never run."""
    parameters, in_path = signature(endpoint).parameters, re.findall(r"\{(\w+)\}", path)
    if not iscoroutinefunction(endpoint):
        yield "it must be async"
    if list(parameters)[:1] != ["call"] or hints.get("call") not in CALL_TYPES.values():
        yield "its first parameter must be `call`, with a type from `call.py` that says who may call it"
    if len(in_path) != path.count("{") or not set(in_path) <= parameters.keys():
        yield "each part of the path in braces must be the plain name of a parameter"
    for name, parameter in list(parameters.items())[1:]:
        marks = [
            mark for mark in (*get_args(hints.get(name))[1:], parameter.default) if isinstance(mark, _FASTAPI_MARKS)
        ]
        expected = [] if name in in_path else [{"query": params.Query, "body": params.Body}.get(name)]
        if [type(mark) for mark in marks] != expected or any(getattr(mark, "embed", False) for mark in marks):
            yield f"`{name}` is not a path parameter, a plain `query` or a plain `body`; check a guard in the endpoint"
    for name, parameter in signature(APIRoute).parameters.items():
        if name not in _HONOURED_OPTIONS and options.get(name) and options[name] != parameter.default:
            yield f"it takes no `{name}`"


class _BodyReader:
    """Reads JSON of one type, or of a union of a model with a list of it or with None."""

    def __init__(self, annotation: Any) -> None:
        choices = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
        self._optional = NoneType in choices
        self._object = self._array = TypeAdapter(choices[0]).validate_json
        if get_origin(choices[-1]) is Annotated:
            self._array = TypeAdapter(choices[-1]).validate_json

    async def read(self, call: Call) -> Any:
        limit, setting = call.service.settings.max_body_bytes, "FOLDIN_MAX_BODY_BYTES"
        if call.from_browser and limit > _BROWSER_BODY_BYTES:
            limit, setting = _BROWSER_BODY_BYTES, "the limit for tokens and public keys"
        body = b"".join([part async for part in call.body(limit, setting)]).removeprefix(b"\xef\xbb\xbf").strip()
        call.count_as(1 + len(body) // _BYTES_PER_ROW)
        if self._optional and body in (b"", b"null"):
            return None
        try:
            # Picking the branch here, not in pydantic, keeps the other branch's complaints out of the error.
            return (self._array if body.startswith(b"[") else self._object)(body, strict=True)
        except ValidationError as error:
            raise invalid(error, "body") from None


def new_router(tag: str) -> APIRouter:
    return APIRouter(route_class=Route, tags=[tag])


def routes_of(router: APIRouter) -> list[Route]:
    routes = [route for route in router.routes if isinstance(route, Route)]
    if len(routes) < len(router.routes):
        raise TypeError("The dispatcher serves only what `router.get`, `router.post` and the like declare.")
    return routes
