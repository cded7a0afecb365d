"""Decides which column holds which field."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from foldin.errors import FoldinError
from foldin.ingest import names
from foldin.ingest.cells import is_missing, looks_like_time, looks_numeric
from foldin.ingest.formats.table import Selection, Table
from foldin.ingest.names import FIELDS, ID_FIELDS, event_type_of, field_of, plain, usual_names
from foldin.ingest.refusal import Remedy, invalid, listed, remedy
from foldin.ingest.report import shorten
from foldin.ingest.scratch import Reading
from foldin.rules import Kind

REQUIRED = {"ratings": (*ID_FIELDS, "rating"), "events": ID_FIELDS, "items": ("item_id",)}
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d\d")
_QUANTITY = re.compile(r"(?![0.,]+$)-?\d{1,5}([.,]\d+)*")
_CLOCK = re.compile(r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]m)?", re.IGNORECASE)


def select_columns(table: Table, reading: Reading) -> Selection:
    """Take the columns that the caller named, find the others, and put the result in the report."""
    kind, given, report = reading.kind, reading.options.columns, reading.report
    report.file_columns = list(map(shorten, table.names if table.has_header or not table.sample else table.sample[0]))
    if unknown := set(given) - set(FIELDS[kind]):
        raise _unclear(f"There is no field {min(unknown)!r}; {kind} have {', '.join(FIELDS[kind])}.", reading, [])
    chosen = {field: _locate(field, column, table, reading) for field, column in given.items() if column}
    exclusive = [at for field, at in chosen.items() if field != "order_id"]
    if len(set(exclusive)) < len(exclusive) and kind != "items":
        raise _unclear("One column is given to two fields.", reading, [])
    if kind == "items" and "item_id" not in given and _holds_ratings(table):
        problem = "The file has user and rating columns, so it holds ratings: import it as ratings."
        raise _unclear(f"{problem} If it is a catalogue after all, name the column of its ids.", reading, ["item_id"])
    found = _by_name(table, reading, chosen) if table.has_header else _by_position(table, reading, chosen)
    chosen |= {field: at for field, at in found.items() if field not in given and at not in chosen.values()}
    _settle_required(chosen, table, reading)
    if kind == "events":
        _settle_type(chosen, table, reading)
        if {"revenue", "unit_price"} <= chosen.keys():
            is_doubtful = (
                "revenue" not in given and plain(table.names[chosen["revenue"]]) in names.DOUBTFUL_TOTALS.split()
            )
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
    is_orders = {"user_id", "order_id"} <= {field_of(name, "events") for name in _names(table, "events")}
    left = ((at, name) for at, name in enumerate(table.names) if at not in used and not names.names_a_user(name))
    return [at for at, name in left if not is_orders or names.PRODUCT_FACTS.search(name.lower())]


def _describe(selection: Selection, table: Table, reading: Reading) -> None:
    report, kept = reading.report, metadata_columns(table, selection, reading) if reading.kind == "items" else []
    report.columns = {field: " + ".join(shorten(table.names[at]) for at in own) for field, own in selection.items()}
    if stand_in := title_stand_in(table, selection, reading):
        report.notes.append(f"The column {shorten(table.names[stand_in[0]])!r} names items without a title.")
    elif reading.kind == "items" and "title" not in {*selection, *reading.options.columns}:
        report.notes.append("No column was found for title.")
        report.remedies.append(_choice("name one", reading, title="COLUMN"))
    unused = sorted(set(range(len(table.names))).difference(kept, *selection.values()))
    for fate, places in (("kept as metadata", kept), ("not used", unused)):
        if places:
            report.notes.append(f"Columns {fate}: {listed([shorten(table.names[at]) for at in places])}.")
    if reading.kind != "items":
        report.remedies += _other_readings(selection, unused, table, reading)
    if reading.kind == "events" and any(plain(table.names[at]) in names.ORDER_STATES for at in unused):
        report.notes.append("The orders' status is not read, so cancelled and refunded ones count as purchases too.")


def _other_readings(selection: Selection, unused: list[int], table: Table, reading: Reading) -> Iterator[Remedy]:
    """Offer the columns that may serve better than those that were taken."""
    if not table.has_header and "user_id" in selection:
        user, item = (str(selection[field][0] + 1) for field in ID_FIELDS)
        yield _choice("swap the users and the items", reading, user_id=item, item_id=user)
    for at in unused:
        name, cells = _names(table, reading.kind)[at], _filled(table, at)
        field, column = field_of(name, reading.kind), table.names[at] if table.has_header else str(at + 1)
        if field in ID_FIELDS and field in selection:
            if len(cells) > len(_filled(table, selection[field][0])) or name in names.PARENTS:
                yield _choice(f"take the {field[:4]}s from {shorten(table.names[at])!r}", reading, **{field: column})
        elif "timestamp" not in {*selection, *reading.options.columns} and _mostly(table, at, _DATE.match):
            yield _choice(f"take the times from {shorten(table.names[at])!r}", reading, timestamp=column)


def _settle_required(chosen: dict[str, int], table: Table, reading: Reading) -> None:
    user, others = reading.options.user, [at for at in range(len(table.names)) if at not in chosen.values()]
    if user is not None and (reading.kind == "items" or "user_id" in chosen):
        raise _unclear("A user is given, but that is for feedback with no column of users.", reading, [])
    missing = [field for field in REQUIRED[reading.kind] if field not in chosen and (field != "user_id" or not user)]
    is_open = missing == ["rating"] and "rating" not in reading.options.columns and len(others) == 1
    name = table.names[others[0]] if is_open else ""
    if is_open and _mostly(table, others[0], looks_numeric) and not field_of(name, "events"):
        chosen[missing.pop()] = others[0]
        reading.report.notes.append(f"The only column left, {shorten(name)!r}, was read as the ratings.")
    if missing:
        raise _missing(missing, table, reading)


def _names(table: Table, kind: Kind) -> list[str]:
    """Each column's plain name, or the one that it stands for in this kind of file."""
    found = list(map(plain, table.names))
    return [names.ORDER_EXPORT_NAMES[kind].get(name, name) for name in found] if "lineitemsku" in found else found


def title_stand_in(table: Table, selection: Selection, reading: Reading) -> Sequence[int]:
    """The column, if there is one, that gives a title only to an item that has none."""
    if "title" in reading.options.columns:
        return ()
    if "title" not in selection:
        return selection.get("description", ())
    return selection["title"] if plain(table.names[selection["title"][0]]) in names.STAND_IN_TITLES else ()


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
            rank += 100 * (field == "categories" and set(_filled(table, at)) <= {"[]"})  # shops leave some unfilled
            candidates.setdefault(field, {}).setdefault(rank, []).append(at)
    found = {}
    for field, ranked in candidates.items():
        first, *others = ranked[min(ranked)]
        if others and field != "description":
            rivals = " and ".join(repr(table.names[at]) for at in (first, *others))
            raise _unclear(f"Each of the columns {rivals} could be {field}.", reading, [field], column=str(first + 1))
        found[field] = first
    return found


def _by_position(table: Table, reading: Reading, chosen: dict[str, int]) -> dict[str, int]:
    width, kind = len(table.names), reading.kind
    reading.report.notes.append("The file has no header, so its columns were taken by position.")
    if kind == "items":
        words = [at for at in range(1, width) if _filled(table, at) and not _mostly(table, at, looks_numeric)]
        if width < 3 or not words or words[0] == 1:
            return dict(zip(FIELDS[kind][: 3 if width == 3 else 2], range(width), strict=False))
        if all(2 * len(_filled(table, at)) < len(table.sample) for at in range(words[0] + 1, width)):
            table.end_with(words[0])  # the rest is what unquoted commas cut off the titles
        return {"item_id": 0, "title": words[0]}
    if (kind == "ratings" and width > 4) or (not chosen and _is_sparse_matrix(table)):
        return {}
    ids = ID_FIELDS[bool(reading.options.user) :]
    if kind == "ratings":
        return dict(zip((*ids, "rating", "timestamp"), range(width), strict=False))
    # Types and dates may stand anywhere. A long number may be an id, so it is a time only after the ids.
    free, found = [at for at in range(width) if at not in chosen.values()], {}
    wanted = [field for field in ids if field not in chosen]
    is_type = partial(event_type_of, known=reading.options.event_types)
    for field, test in (("type", is_type), ("timestamp", _DATE.match)):
        if len(free) > len(wanted) and (matches := [at for at in free if _mostly(table, at, test)]):
            found[field] = free.pop(free.index(matches[-1]))
    if width > 5:
        return found
    by_place = dict(zip(wanted, free, strict=False))
    for at in free[len(by_place) :]:
        is_time, is_number = _mostly(table, at, looks_like_time), _mostly(table, at, looks_numeric)
        field = "timestamp" if is_time else "value" if is_number else "type"
        if not _filled(table, at) or (field == "value" and not _mostly(table, at, _QUANTITY.fullmatch)):
            continue  # zeros and long codes are no quantities
        if field not in {*chosen, *found} and by_place.setdefault(field, at) != at:
            return found
    return found | by_place


def _settle_type(chosen: dict[str, int], table: Table, reading: Reading) -> None:
    options = reading.options
    known = ", ".join(sorted(options.event_types))
    for kind in filter(None, (options.event_type, *options.types.values())):
        if kind.lower() not in options.event_types:
            raise invalid(f"The event type {kind!r} is not one of {known}. FOLDIN_EVENT_WEIGHTS adds types.")
    if not options.event_type:
        if "type" not in chosen:
            say_which = remedy(f"say which of {known} they are", "type", "TYPE")
            raise _unclear("The events have no type.", reading, ["type"], say_which)
    elif "type" in chosen and "type" not in options.columns:
        types = _filled(table, chosen["type"])
        is_sure = usual_names("events").get(plain(table.names[chosen["type"]])) == ("type", 0)
        if types and not (is_sure or options.types or any(event_type_of(cell, options.event_types) for cell in types)):
            name = shorten(table.names[chosen.pop("type")])
            reading.report.notes.append(f"The column {name!r} holds no known event type, and was not used.")
        else:
            reading.report.notes.append(f"Only events with no type of their own were taken as {options.event_type}.")


def _time_columns(table: Table, date: int | None, *, is_given: bool) -> list[int]:
    """A year, a month and a day that stand apart; or the column of times, with one that completes its bare dates."""
    parts = [plain(name).removeprefix("date") for name in table.names]
    if not is_given and set(names.DATE_PARTS) <= set(parts) and (date is None or parts[date] == "day"):
        return list(map(parts.index, names.DATE_PARTS))
    if date is None or any(":" in cell or looks_numeric(cell) for cell in _filled(table, date)):
        return [] if date is None else [date]
    beside = (at for at in (date + 1, date - 1) if 0 <= at < len(table.names))
    return [date, *[at for at in beside if _mostly(table, at, _CLOCK.fullmatch) and "dur" not in parts[at]][:1]]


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
    others = [remedy("import one person's feedback", "user", "ID")] * (fields == ["user_id"])
    if others and (orders := [name for name in table.names if field_of(name, reading.kind) == "order_id"]):
        others = [_choice("take each order as a user", reading, user_id=orders[0], order_id=orders[0])]
    return _unclear(problem, reading, fields, *others)


def _unclear(cause: str, reading: Reading, fields: list[str], *others: Remedy, column: str = "COLUMN") -> FoldinError:
    choose = _choice("choose by name or position", reading, **dict.fromkeys(fields, column))
    return invalid(cause, *others, *[choose] * bool(fields), columns=reading.report.file_columns)


def _choice(purpose: str, reading: Reading, **columns: str) -> Remedy:
    """It keeps the columns that the caller has named already."""
    return remedy(purpose, "columns", ",".join(map("=".join, {**reading.options.columns, **columns}.items())))
