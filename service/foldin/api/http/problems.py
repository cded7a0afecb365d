"""Errors as RFC 9457 problem documents."""

from http import HTTPStatus
from typing import Annotated, Any, NotRequired

from pydantic import Field, ValidationError
from typing_extensions import TypedDict

from foldin.errors import STATUS, FoldinError
from foldin.ingest import Remedy

MEDIA_TYPE = "application/problem+json"
_SHOWN = 5


class Problem(TypedDict):
    type: str
    title: str
    status: int
    code: Annotated[str, Field(json_schema_extra={"enum": list(STATUS)})]
    detail: str
    request_id: str
    cause: NotRequired[str]
    """For a refused file: `detail` without the columns and the remedies, which follow."""
    columns: NotRequired[list[str]]
    remedies: NotRequired[list[Remedy]]
    unknown_types: NotRequired[dict[str, int]]


def problem(error: FoldinError, request_id: str) -> dict[str, Any]:
    status = STATUS[error.code]
    return {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "code": error.code,
        "detail": error.detail,
        "request_id": request_id,
        **error.facts,
    }


def field_name(location: tuple[Any, ...], root: str = "body") -> str:
    """Like ``rating``, ``[2].rating`` for an array's third row, or ``pairs[0].user_id``."""
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part[:100]}" for part in location)
    return path[1:] if path.startswith(".") else root + path


def invalid(error: ValidationError, root: str) -> FoldinError:
    """The input is never echoed: it may be huge, or a NaN that JSON cannot carry."""
    problems = error.errors(include_url=False, include_input=False, include_context=False)
    lines = []
    for found in problems[:_SHOWN]:
        message = found["msg"].removeprefix("Value error, ").replace("Tuple", "List")
        if found["type"] == "extra_forbidden":
            message = f"unknown {'parameter' if root == 'query' else 'field'}; check its spelling against /docs"
        lines.append(f"{field_name(found['loc'], root)}: {message}")
    more = f" (and {len(problems) - _SHOWN} more)" if len(problems) > _SHOWN else ""
    return FoldinError("invalid_request", "; ".join(lines) + more + ".")
