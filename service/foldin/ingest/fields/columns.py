"""Decides which column holds which field."""

import re
from collections.abc import Callable, Sequence

from foldin.errors import FoldinError
from foldin.ingest.cells import is_missing, looks_like_time, looks_numeric
from foldin.ingest.formats.table import Selection, Table
from foldin.ingest.names import DOUBTFUL_TOTALS, FIELDS, ID_FIELDS, STAND_IN_TITLES, names_a_user, plain, usual_names
from foldin.ingest.report import invalid, shorten
from foldin.ingest.scratch import Reading

REQUIRED = {"ratings": (*ID_FIELDS, "rating"), "events": ID_FIELDS, "items": ("item_id",)}
_FIRST_WILL_DO = ("description",)
SHOWN_COLUMNS = 30
CLOCK = re.compile(r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]m)?", re.IGNORECASE)


def select_columns(table: Table, reading: Reading) -> Selection:
    """Take the columns that the caller named, find the others, and put the result in the report."""
    kind, given = reading.kind, reading.options.columns
    if unknown := set(given) - set(FIELDS[kind]):
        raise invalid(f"--columns (?columns=) names {min(unknown)!r}; {kind} have {', '.join(FIELDS[kind])}.")
    chosen = {field: _locate(field, column, table) for field, column in given.items() if column}
    if len(set(chosen.values())) < len(chosen) and kind != "items":
        raise _unclear("--columns gives one column to two fields.", table, [])
    if kind == "items" and "item_id" not in given and _holds_ratings(table):
        problem = (
            "The file has user and rating columns, so it holds ratings: import it as ratings. If it is a catalogue"
        )
        raise _unclear(f"{problem} after all, name the column of its ids.", table, ["item_id"])
    found = _by_name(table, reading, chosen) if table.has_header else _by_position(table, reading)
    chosen |= {field: at for field, at in found.items() if field not in given and at not in chosen.values()}
    if missing := [field for field in REQUIRED[kind] if field not in chosen]:
        raise _missing(missing, table, reading)
    if kind == "events":
        _settle_type(chosen, table, reading)
        if {"revenue", "unit_price"} <= chosen.keys():
            is_doubtful = "revenue" not in given and plain(table.names[chosen["revenue"]]) in DOUBTFUL_TOTALS.split()
            del chosen["revenue" if is_doubtful or "unit_price" in given else "unit_price"]
    selection = {field: [chosen[field]] for field in FIELDS[kind] if field in chosen}
    if "timestamp" in chosen:
        selection["timestamp"] += _time_of_day(table, chosen["timestamp"])
    reading.report.columns = {
        field: " + ".join(shorten(table.names[at]) for at in positions) for field, positions in selection.items()
    }
    used = {at for positions in selection.values() for at in positions}
    if "title" in selection and title_stand_in(table, selection, reading):
        used -= set(selection["title"])
    if stand_in := title_stand_in(table, selection, reading):
        reading.report.notes.append(f"The column {shorten(table.names[stand_in[0]])!r} names items without a title.")
    others = [name for at, name in enumerate(table.names) if at not in used]
    kept = [name for name in others if kind == "items" and not names_a_user(name)]
    for fate, names in (("kept as metadata", kept), ("not used", [name for name in others if name not in kept])):
        if names:
            reading.report.notes.append(f"Columns {fate}: {_listed([shorten(name) for name in names])}.")
    return selection


def title_stand_in(table: Table, selection: Selection, reading: Reading) -> Sequence[int]:
    """The column, if there is one, that gives a title only to an item that has none."""
    if "title" in reading.options.columns:
        return ()
    if "title" not in selection:
        return selection.get("description", ())
    return selection["title"] if plain(table.names[selection["title"][0]]) in STAND_IN_TITLES else ()


def _holds_ratings(table: Table) -> bool:
    if not table.has_header:  # two ids and a number, where a catalogue has an id, a title and categories
        if not (3 <= len(table.names) <= 4 and _mostly(table, 2, looks_numeric)):
            return False
        return _mostly(table, 1, looks_numeric) or len({row[0] for row in table.sample}) < len(table.sample)
    found = (usual_names("ratings").get(plain(name), ("", 0)) for name in table.names)
    return {"user_id", "rating"} <= {field for field, rank in found if rank < 2}  # not by names such as author_id


def _locate(field: str, column: str, table: Table) -> int:
    matches = [at for at, name in enumerate(table.names) if name == column]
    if not matches and column.isdecimal() and len(column) < 9 and 1 <= int(column) <= len(table.names):
        return int(column) - 1
    matches = matches or [at for at, name in enumerate(table.names) if plain(name) == plain(column)]
    if len(matches) != 1:
        raise _unclear(f"{'More than one' if matches else 'No'} column is called {column!r}.", table, [field])
    return matches[0]


def _by_name(table: Table, reading: Reading, chosen: dict[str, int]) -> dict[str, int]:
    candidates: dict[str, dict[int, list[int]]] = {}
    for at, name in enumerate(table.names):
        field, rank = usual_names(reading.kind).get(plain(name), ("", 0))
        if field and field not in reading.options.columns and at not in chosen.values():
            candidates.setdefault(field, {}).setdefault(rank, []).append(at)
    found = {}
    for field, ranked in candidates.items():
        first, *others = ranked[min(ranked)]
        if others and field not in _FIRST_WILL_DO:
            rivals = " and ".join(repr(table.names[at]) for at in (first, *others))
            raise _unclear(f"Each of the columns {rivals} could be {field}.", table, [field], first + 1)
        found[field] = first
    return found


def _by_position(table: Table, reading: Reading) -> dict[str, int]:
    width, kind = len(table.names), reading.kind
    reading.report.notes.append("The file has no header, so its columns were taken by position.")
    if kind == "items":
        return dict(zip(FIELDS[kind][: 3 if width == 3 else 2], range(width), strict=False))
    if width > (4 if kind == "ratings" else 5) or (not reading.options.columns and _is_sparse_matrix(table)):
        return {}
    if kind == "ratings":
        return dict(zip(FIELDS[kind], range(width), strict=False))
    found = dict(zip(ID_FIELDS, range(width), strict=False))
    for at in range(2, width):
        is_time, is_number = _mostly(table, at, looks_like_time), _mostly(table, at, looks_numeric)
        field = "timestamp" if is_time else "value" if is_number else "type"
        if _filled(table, at) and found.setdefault(field, at) != at:
            return {}
    return found


def _settle_type(chosen: dict[str, int], table: Table, reading: Reading) -> None:
    options = reading.options
    known = ", ".join(sorted(options.event_types))
    if options.event_type is None:
        if "type" not in chosen:
            raise _unclear(f"The events have no type. Give one with --type (?type=): {known}.", table, ["type"])
    elif options.event_type.lower() not in options.event_types:
        raise invalid(f"The event type {options.event_type!r} is not one of {known}. FOLDIN_EVENT_WEIGHTS adds types.")
    elif "type" in chosen and "type" not in options.columns:
        types = {cell.lower() for cell in _filled(table, chosen["type"])}
        if types and types.isdisjoint(options.event_types):
            name = shorten(table.names[chosen.pop("type")])
            reading.report.notes.append(f"The column {name!r} holds no known event type, and was not used.")
        else:
            reading.report.notes.append(f"Only events with no type of their own were taken as {options.event_type}.")


def _time_of_day(table: Table, date: int) -> list[int]:
    """The column that completes a column of bare dates."""
    if any(":" in cell or looks_numeric(cell) for cell in _filled(table, date)):
        return []
    beside = (at for at in (date + 1, date - 1) if 0 <= at < len(table.names))
    return [at for at in beside if _mostly(table, at, CLOCK.fullmatch) and "dur" not in plain(table.names[at])][:1]


def _filled(table: Table, column: int) -> list[str]:
    return [row[column].strip() for row in table.sample if not is_missing(row[column])]


def _mostly(table: Table, column: int, test: Callable[[str], object]) -> bool:
    cells = _filled(table, column)
    return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)


def _could_be_matrix(table: Table) -> bool:
    """One row per name, and nothing but small numbers and gaps beside the names."""
    cells = [cell for at in range(1, len(table.names)) for cell in _filled(table, at)]
    small = all(re.fullmatch(r"-?\d{1,3}([.,]\d+)?|[-?]", cell) for cell in cells)
    distinct = len({row[0] for row in table.sample}) == len(table.sample)
    return len(table.names) > 2 and bool(cells) and small and (distinct or len(table.names) > 5)


def _is_sparse_matrix(table: Table) -> bool:
    gaps = [len(table.sample) - len(_filled(table, at)) for at in range(1, len(table.names))]
    return _could_be_matrix(table) and len(table.sample) > 2 and all(5 * count > len(table.sample) for count in gaps)


def _missing(fields: list[str], table: Table, reading: Reading) -> FoldinError:
    problem = f"No column was found for {' or '.join(fields)}."
    if reading.kind != "items" and len(fields) > (reading.kind == "ratings") and _could_be_matrix(table):
        problem += (
            " The file may be a users x items matrix, which is not read: "
            "save it with one row per user and item (unpivot or melt it)."
        )
    elif fields == ["rating"]:
        problem += " Clicks, plays and purchases are imported as events."
    return _unclear(problem, table, fields)


def _unclear(problem: str, table: Table, fields: list[str], position: int | None = None) -> FoldinError:
    labels = table.names if table.has_header or not table.sample else table.sample[0]
    columns = _listed([f"{at} {shorten(label)!r}" for at, label in enumerate(labels, 1)])
    example = ",".join(f"{field}={position or 'COLUMN'}" for field in fields)
    remedy = f" Choose by name or position with --columns {example} (?columns={example})." if fields else ""
    return invalid(f"{problem} The columns are: {columns}.{remedy}")


def _listed(columns: list[str]) -> str:
    more = len(columns) - SHOWN_COLUMNS
    return ", ".join(columns[:SHOWN_COLUMNS]) + (f" and {more:,} more" if more > 0 else "")
