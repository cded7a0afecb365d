"""What a cell of untyped text looks like."""

import ast
import re
import unicodedata
import warnings

import orjson

NO_ID = ("NULL", "\\N", "#N/A", "(not set)")
"""What databases and other programs write for a missing value. ``NA`` or ``nan`` could be somebody's name."""
MISSING = frozenset({"", "na", "n/a", "<na>", "nan", "nat", "none", "nil", "-", "(null)", *map(str.lower, NO_ID)})
_NUMBER = re.compile(r"[-+]?\d[\d.,]*([eE][-+]?\d+)?")
_TIME = re.compile(r"\d{8,}(\.\d+)?$|\d{1,4}([-/.])\d\d?\2\d|.*\d:\d\d|.*[A-Za-z]{3}.*\b(19|20)\d\d$")
_FORMULA_GUARD = re.compile(r"'+\s*[-=+@]")
_TEXT_FORMULA = re.compile(r'="([^"]*)"')


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def folded(cell: str) -> str:
    """A keyword, number or time in lower case, with full-width signs and unusual spaces made plain."""
    return unicodedata.normalize("NFKC", cell).strip().lower()


def looks_numeric(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def looks_like_time(cell: str) -> bool:
    return _TIME.match(cell[:60]) is not None


def bare_text(cell: str) -> str:
    """A cell without its padding, or the marks that make a spreadsheet keep it as text: ``'=x`` and ``="007"``."""
    cell = cell.strip()
    if cell.startswith(("'", "=")):
        if _FORMULA_GUARD.match(cell):
            return cell[1:]
        if formula := _TEXT_FORMULA.fullmatch(cell):
            return formula[1]
    return cell


def as_json(text: str) -> str:
    """A list or object as Python prints it, in JSON. Any other text stays as it is."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about backslashes that escape nothing
            return orjson.dumps(ast.literal_eval(text), option=orjson.OPT_NON_STR_KEYS).decode()
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text
