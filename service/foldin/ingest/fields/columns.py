"""Decides which column holds which field."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from foldin.errors import FoldinError
from foldin.ingest.cells import is_missing, looks_like_time, looks_numeric
from foldin.ingest.formats.table import Selection, Table
from foldin.ingest.names import (
    DOUBTFUL_TOTALS,
    FIELDS,
    ID_FIELDS,
    ORDER_EXPORT_NAMES,
    PRODUCT_FACTS,
    SESSIONS,
    STAND_IN_TITLES,
    event_type_of,
    names_a_user,
    plain,
    usual_names,
)
from foldin.ingest.refusal import Remedy, invalid, listed, remedy
from foldin.ingest.report import shorten
from foldin.ingest.scratch import Reading
from foldin.rules import Kind

REQUIRED = {"ratings": (*ID_FIELDS, "rating"), "events": ID_FIELDS, "items": ("item_id",)}
_FIRST_WILL_DO = ("description",)
CLOCK = re.compile(r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]m)?", re.IGNORECASE)


def select_columns(table: Table, reading: Reading) -> Selection:
    """Take the columns that the caller named, find the others, and put the result in the report."""
    kind, given, report = reading.kind, reading.options.columns, reading.report
    report.file_columns = list(map(shorten, table.names if table.has_header or not table.sample else table.sample[0]))
    if unknown := set(given) - set(FIELDS[kind]):
        raise _unclear(
            f"There is no field {min(unknown)!r}; {kind} have {', '.join(FIELDS[kind])}.", reading, ["FIELD"]
        )
    chosen = {field: _locate(field, column, table, reading) for field, column in given.items() if column}
    if len(set(chosen.values())) < len(chosen) and kind != "items":
        raise _unclear("One column is given to two fields.", reading, [])
    if kind == "items" and "item_id" not in given and _holds_ratings(table):
        problem = (
            "The file has user and rating columns, so it holds ratings: import it as ratings. If it is a catalogue"
        )
        raise _unclear(f"{problem} after all, name the column of its ids.", reading, ["item_id"])
    found = _by_name(table, reading, chosen) if table.has_header else _by_position(table, reading)
    chosen |= {field: at for field, at in found.items() if field not in given and at not in chosen.values()}
    _settle_required(chosen, table, reading)
    if kind == "events":
        _settle_type(chosen, table, reading)
        if {"revenue", "unit_price"} <= chosen.keys():
            is_doubtful = "revenue" not in given and plain(table.names[chosen["revenue"]]) in DOUBTFUL_TOTALS.split()
            del chosen["revenue" if is_doubtful or "unit_price" in given else "unit_price"]
    selection = {field: [chosen[field]] for field in FIELDS[kind] if field in chosen}
    if kind != "items" and (time := _time_columns(table, chosen.get("timestamp"), is_given="timestamp" in given)):
        selection["timestamp"] = time
    _describe(selection, table, reading)
    return selection


def metadata_columns(table: Table, selection: Selection, reading: Reading) -> list[int]:
    """Those of a catalogue that are no field. What is about a customer stays out, where erasure would not reach it."""
    used = {at for positions in selection.values() for at in positions}
    used -= set(title_stand_in(table, selection, reading) if "title" in selection else ())
    fields = {usual_names("events").get(name, ("",))[0] for name in _names(table, "events")}
    is_orders = {"user_id", "order_id"} <= fields
    names = ((at, name) for at, name in enumerate(table.names) if at not in used and not names_a_user(name))
    return [at for at, name in names if not is_orders or PRODUCT_FACTS.search(name.lower())]


def _describe(selection: Selection, table: Table, reading: Reading) -> None:
    report, kept = reading.report, metadata_columns(table, selection, reading) if reading.kind == "items" else []
    report.columns = {field: " + ".join(shorten(table.names[at]) for at in own) for field, own in selection.items()}
    if stand_in := title_stand_in(table, selection, reading):
        report.notes.append(f"The column {shorten(table.names[stand_in[0]])!r} names items without a title.")
    elif reading.kind == "items" and "title" not in {*selection, *reading.options.columns}:
        report.notes.append("No column was found for title.")
        report.remedies.append(remedy("name one", "columns", "title=COLUMN"))
    unused = sorted(set(range(len(table.names))).difference(kept, *selection.values()))
    for fate, places in (("kept as metadata", kept), ("not used", unused)):
        if places:
            report.notes.append(f"Columns {fate}: {listed([shorten(table.names[at]) for at in places])}.")
    given = [f"{field}={column}" for field, column in reading.options.columns.items() if field not in ID_FIELDS]
    if set(ID_FIELDS) <= selection.keys():
        (user,), (item,) = (selection[field] for field in ID_FIELDS)
        if not table.has_header:
            swapped = ",".join([f"user_id={item + 1}", f"item_id={user + 1}", *given])
            report.remedies.append(remedy("swap the users and the items", "columns", swapped))
        sessions = [name for at, name in enumerate(table.names) if plain(name) in SESSIONS and at != user]
        if sessions and len(_filled(table, user)) < len(table.sample):
            report.remedies.append(remedy("take each session as a user", "columns", f"user_id={sessions[0]}"))


def _settle_required(chosen: dict[str, int], table: Table, reading: Reading) -> None:
    user, others = reading.options.user, [at for at in range(len(table.names)) if at not in chosen.values()]
    if user is not None and (reading.kind == "items" or "user_id" in chosen):
        raise _unclear("A user is given, but that is for feedback with no column of users.", reading, [])
    missing = [field for field in REQUIRED[reading.kind] if field not in chosen and (field != "user_id" or not user)]
    is_open = missing == ["rating"] and "rating" not in reading.options.columns and len(others) == 1
    name = table.names[others[0]] if is_open else ""
    if is_open and _mostly(table, others[0], looks_numeric) and plain(name) not in usual_names("events"):
        chosen[missing.pop()] = others[0]
        reading.report.notes.append(f"The only column left, {shorten(name)!r}, was read as the ratings.")
    if missing:
        raise _missing(missing, table, reading)


def _names(table: Table, kind: Kind) -> list[str]:
    """Each column's plain name, or the one that it stands for in this kind of file."""
    names = list(map(plain, table.names))
    return [ORDER_EXPORT_NAMES[kind].get(name, name) for name in names] if "lineitemsku" in names else names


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


def _locate(field: str, column: str, table: Table, reading: Reading) -> int:
    matches = [at for at, name in enumerate(table.names) if name == column]
    if not matches and column.isdecimal() and len(column) < 9 and 1 <= int(column) <= len(table.names):
        return int(column) - 1
    matches = matches or [at for at, name in enumerate(table.names) if plain(name) == plain(column)]
    if len(matches) != 1:
        raise _unclear(f"{'More than one' if matches else 'No'} column is called {column!r}.", reading, [field])
    return matches[0]


def _by_name(table: Table, reading: Reading, chosen: dict[str, int]) -> dict[str, int]:
    candidates: dict[str, dict[int, list[int]]] = {}
    for at, name in enumerate(_names(table, reading.kind)):
        field, rank = usual_names(reading.kind).get(name, ("", 0))
        if field and field not in reading.options.columns and at not in chosen.values():
            candidates.setdefault(field, {}).setdefault(rank, []).append(at)
    found = {}
    for field, ranked in candidates.items():
        first, *others = ranked[min(ranked)]
        if others and field not in _FIRST_WILL_DO:
            rivals = " and ".join(repr(table.names[at]) for at in (first, *others))
            raise _unclear(f"Each of the columns {rivals} could be {field}.", reading, [field], column=str(first + 1))
        found[field] = first
    return found


def _by_position(table: Table, reading: Reading) -> dict[str, int]:
    width, kind = len(table.names), reading.kind
    reading.report.notes.append("The file has no header, so its columns were taken by position.")
    if kind == "items":
        words = [at for at in range(1, width) if _filled(table, at) and not _mostly(table, at, looks_numeric)]
        if width < 3 or not words or words[0] == 1:
            return dict(zip(FIELDS[kind][: 3 if width == 3 else 2], range(width), strict=False))
        if all(2 * len(_filled(table, at)) < len(table.sample) for at in range(words[0] + 1, width)):
            table.end_with(words[0])  # the rest is what unquoted commas cut off the titles
        return {"item_id": 0, "title": words[0]}
    if width > (4 if kind == "ratings" else 5) or (not reading.options.columns and _is_sparse_matrix(table)):
        return {}
    ids = ID_FIELDS[bool(reading.options.user) :]
    if kind == "ratings":
        return dict(zip((*ids, "rating", "timestamp"), range(width), strict=False))
    typed = [at for at in range(width) if _mostly(table, at, partial(event_type_of, known=reading.options.event_types))]
    found, others = {"type": typed[-1]} if typed else {}, [at for at in range(width) if at not in typed[-1:]]
    found |= zip(ids, others, strict=False)
    for at in others[len(ids) :]:
        is_time, is_number = _mostly(table, at, looks_like_time), _mostly(table, at, looks_numeric)
        field = "timestamp" if is_time else "value" if is_number else "type"
        if _filled(table, at) and found.setdefault(field, at) != at:
            return {}
    return found


def _settle_type(chosen: dict[str, int], table: Table, reading: Reading) -> None:
    options = reading.options
    known = ", ".join(sorted(options.event_types))
    for kind in filter(None, (options.event_type, *options.types.values())):
        if kind.lower() not in options.event_types:
            raise invalid(f"The event type {kind!r} is not one of {known}. FOLDIN_EVENT_WEIGHTS adds types.")
    if not options.event_type:
        if "type" not in chosen:
            raise _unclear(
                "The events have no type.", reading, ["type"], remedy(f"say which of {known} they are", "type", "TYPE")
            )
    elif "type" in chosen and "type" not in options.columns:
        types = _filled(table, chosen["type"])
        if types and not (options.types or any(event_type_of(cell, options.event_types) for cell in types)):
            name = shorten(table.names[chosen.pop("type")])
            reading.report.notes.append(f"The column {name!r} holds no known event type, and was not used.")
        else:
            reading.report.notes.append(f"Only events with no type of their own were taken as {options.event_type}.")


def _time_columns(table: Table, date: int | None, *, is_given: bool) -> list[int]:
    """A year, a month and a day that stand apart; or the column of times, with one that completes its bare dates."""
    names = list(map(plain, table.names))
    if not is_given and {"year", "month", "day"} <= set(names) and (date is None or names[date] == "day"):
        return [names.index(part) for part in ("year", "month", "day")]
    if date is None or any(":" in cell or looks_numeric(cell) for cell in _filled(table, date)):
        return [] if date is None else [date]
    beside = (at for at in (date + 1, date - 1) if 0 <= at < len(table.names))
    return [date, *[at for at in beside if _mostly(table, at, CLOCK.fullmatch) and "dur" not in names[at]][:1]]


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
    one_person = [remedy("import one person's feedback", "user", "ID")] * (fields == ["user_id"])
    return _unclear(problem, reading, fields, *one_person)


def _unclear(cause: str, reading: Reading, fields: list[str], *others: Remedy, column: str = "COLUMN") -> FoldinError:
    choose = remedy("choose by name or position", "columns", ",".join(f"{field}={column}" for field in fields))
    return invalid(cause, *others, *[choose] * bool(fields), columns=reading.report.file_columns)
