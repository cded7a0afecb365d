"""Why a file is refused, as data that a command or a page can put in its own words."""

from collections.abc import Callable, Sequence
from typing import Any

from typing_extensions import TypedDict

from foldin.errors import FoldinError

_SHOWN_COLUMNS = 30


class Remedy(TypedDict):
    purpose: str
    option: str
    """As the route names it."""
    value: str
    """A word in capitals is for the user to fill in."""


def remedy(purpose: str, option: str, value: str = "true") -> Remedy:
    return {"purpose": purpose, "option": option, "value": value}


def invalid(cause: str, *remedies: Remedy, columns: Sequence[str] = (), **facts: Any) -> FoldinError:
    detail = worded(cause, remedies, columns, lambda each: f"?{each['option']}={each['value']}")
    facts |= {"cause": cause, "columns": columns, "remedies": remedies}
    return FoldinError("invalid_file", detail, facts=facts)


def worded(cause: str, remedies: Sequence[Remedy], columns: Sequence[str], spell: Callable[[Remedy], str]) -> str:
    numbered = [f"{at} {name!r}" for at, name in enumerate(columns, 1)]
    parts = [cause, f"The columns are: {listed(numbered)}." * bool(columns)]
    return " ".join(filter(None, parts + [f"To {each['purpose']}, give {spell(each)}." for each in remedies]))


def listed(names: Sequence[str]) -> str:
    more = len(names) - _SHOWN_COLUMNS
    return ", ".join(names[:_SHOWN_COLUMNS]) + (f" and {more:,} more" if more > 0 else "")
