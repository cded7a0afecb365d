"""The list of routes, and the OpenAPI document made from it."""

from importlib.metadata import version
from typing import Any

import orjson
from fastapi.openapi.utils import get_openapi
from pydantic import TypeAdapter

from foldin.api.http import problems
from foldin.api.http.route import routes_of
from foldin.api.routes import (
    administration,
    credentials,
    feedback,
    files,
    items,
    lists,
    placements,
    predictions,
    training,
)

_MODULES = (feedback, lists, predictions, items, placements, credentials, training, files, administration)
ROUTES = [route for module in _MODULES for route in routes_of(module.router)]

_DESCRIPTION = """
Post ratings and events; get predictions and top-N lists that reflect them on the very next request.

Send `Authorization: Bearer KEY`. Each operation names the least credential that may call it, out of `public`, `user`
(a token), `server` and `admin`. Ids are case-sensitive strings, percent-encoded in paths. Errors are RFC 9457 problem
documents with a stable `code`.
"""
_PROBLEM = {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
_HEALTH = {"/healthz": ("check_alive", "Is the process alive?"), "/readyz": ("check_ready", "Is it loaded and warm?")}


def openapi_document() -> dict[str, Any]:
    document = get_openapi(title="foldin", version=version("foldin"), description=_DESCRIPTION.strip(), routes=ROUTES)
    schemas = document["components"]["schemas"]
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    schemas["Problem"] = TypeAdapter(problems.Problem).json_schema()
    for field in (field for schema in schemas.values() for field in schema.get("properties", {}).values()):
        if "default" in field:  # client generators would make such a field required
            default = orjson.dumps(field.pop("default")).decode()
            field["description"] = f"{field.get('description', '')} Default: `{default}`.".strip()
    for route in ROUTES:
        for method in route.methods or ():
            operation = document["paths"][route.path][method.lower()]
            operation["responses"].pop("422", None)
            operation["summary"], _, details = operation["description"].partition("\n\n")
            operation["description"] = f"{details}\n\nLeast credential: `{route.role}`.".strip()
    status = {"type": "object", "properties": {"status": {"type": "string"}}, "required": ["status"]}
    for path, (name, summary) in _HEALTH.items():
        answer = {"description": "Yes.", "content": {"application/json": {"schema": status}}}
        document["paths"][path] = {
            "get": {"tags": ["Administration"], "summary": summary, "operationId": name, "responses": {"200": answer}}
        }
    for operations in document["paths"].values():
        for operation in operations.values():
            operation["responses"]["default"] = {"description": "A problem document.", "content": _PROBLEM}
    return document
