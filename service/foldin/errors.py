"""Every error that a user can meet, with its stable code."""

from typing import Literal

Code = Literal[
    "malformed_request",
    "unauthorized",
    "forbidden",
    "not_found",
    "method_not_allowed",
    "request_timeout",
    "no_ratings",
    "no_model",
    "job_finished",
    "too_large",
    "invalid_request",
    "invalid_file",
    "rate_limited",
    "internal_error",
    "invalid_settings",
    "newer_database",
    "database_unavailable",
    "disk_unavailable",
    "interrupted",
    "overloaded",
    "not_caught_up",
    "not_ready",
]

STATUS: dict[Code, int] = {
    "malformed_request": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "request_timeout": 408,
    "no_ratings": 409,
    "no_model": 409,
    "job_finished": 409,
    "too_large": 413,
    "invalid_request": 422,
    "invalid_file": 422,
    "rate_limited": 429,
    "internal_error": 500,
    "invalid_settings": 500,
    "newer_database": 500,
    "database_unavailable": 503,
    "disk_unavailable": 503,
    "interrupted": 503,
    "overloaded": 503,
    "not_caught_up": 503,
    "not_ready": 503,
}


class FoldinError(Exception):
    """A refusal whose ``detail`` names the cause and the remedy."""

    def __init__(self, code: Code, detail: str, *, headers: dict[str, str] | None = None) -> None:
        super().__init__(detail)
        self.code: Code = code
        self.detail = detail
        self.headers = headers or {}
