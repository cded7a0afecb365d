"""Every error that a user can meet, with its stable code."""

from typing import Annotated, Any, Literal, get_args

Code = (
    Annotated[Literal["malformed_request"], 400]
    | Annotated[Literal["unauthorized"], 401]
    | Annotated[Literal["forbidden"], 403]
    | Annotated[Literal["not_found"], 404]
    | Annotated[Literal["method_not_allowed"], 405]
    | Annotated[Literal["request_timeout"], 408]
    | Annotated[Literal["no_ratings", "no_model", "job_finished"], 409]
    | Annotated[Literal["too_large"], 413]
    | Annotated[Literal["invalid_request", "invalid_file"], 422]
    | Annotated[Literal["rate_limited"], 429]
    | Annotated[Literal["internal_error", "invalid_settings", "newer_database"], 500]
    | Annotated[Literal["database_unavailable", "disk_unavailable", "interrupted", "overloaded"], 503]
    | Annotated[Literal["not_caught_up", "not_ready"], 503]
)
STATUS: dict[Code, int] = {code: status for codes, status in map(get_args, get_args(Code)) for code in get_args(codes)}


class FoldinError(Exception):
    """A refusal whose ``detail`` names the cause and the remedy. ``facts`` say the same as data."""

    def __init__(
        self, code: Code, detail: str, *, headers: dict[str, str] | None = None, facts: dict[str, Any] | None = None
    ) -> None:
        super().__init__(detail)
        self.code: Code = code
        self.detail = detail
        self.headers, self.facts = headers or {}, facts or {}
