"""From a request's filters to predicates, for a caller who may not see every field."""

import math
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from functools import partial
from typing import Any, NamedTuple

from foldin.errors import FoldinError
from foldin.memory.catalogue import Catalogue, View, categories_of
from foldin.memory.columns import Column
from foldin.memory.fields import Field, found_in, metadata_of
from foldin.memory.predicates import ANYTHING, AllOf, Among, Between, Exists, HasId, HasWords, Not, Predicate, any_of
from foldin.memory.values import Value, scalars, typed
from foldin.schemas.answers import ValueType
from foldin.schemas.filters import Condition, Expression, Word, at_place, parse_filter
from foldin.schemas.list_options import ArrangingOptions, FilterOptions

ITEM_ID, CATEGORY = "item_id", "category"
_ORDERED: set[ValueType] = {"number", "date"}
_HOLDS = {"number": "numbers", "date": "dates", "boolean": "true or false", "text": "text"}
_BARE_DATE = len("2026-05-01")
_NOTHING = Not(ANYTHING)


class _Mistake(Exception):
    """A cause, and the word of a filter that it lies in."""


class Limit(NamedTuple):
    """At most so many items for each value of a field."""

    most: int
    column: Column
    held_by: Callable[[int], list[Any]]


class Filters:
    """``context`` holds the keys of the items that ``$item`` may stand for.

    To a lenient one nothing is a mistake: a field that has gone is one that no item has.
    """

    def __init__(
        self, catalogue: Catalogue, view: View, context: Sequence[int] = (), *, is_lenient: bool = False
    ) -> None:
        self._catalogue, self._view, self._context, self._is_lenient = catalogue, view, context, is_lenient

    async def of_options(self, options: FilterOptions) -> list[Predicate]:
        """An item must pass them all."""
        parts = [await self._of_text(options.filter, "filter")] if options.filter else []
        if options.category:
            each = [self._in_categories([name]) for name in options.category]
            parts += each if options.category_match == "all" else [self._in_categories(options.category)]
        if options.exclude_category:
            parts.append(Not(self._in_categories(options.exclude_category)))
        if options.q.strip():
            parts.append(HasWords(options.q))
        return parts

    async def boosts(self, options: ArrangingOptions) -> list[tuple[Predicate, float]]:
        numbered = enumerate(options.boost)
        return [(await self._of_text(each.filter, f"boost[{at}].filter"), each.factor) for at, each in numbered]

    async def limits(self, options: ArrangingOptions) -> list[Limit]:
        limits = []
        for name, most in options.limit_per.items():
            try:
                field = self._field(Word(name, 0))
            except _Mistake as mistake:
                raise FoldinError("invalid_request", f"limit_per: {mistake.args[0]}.") from None
            if field is not None and name != ITEM_ID:
                await self._catalogue.fields.fill([field] if field else [])
                limits.append(Limit(most, self._column(field), partial(self._held_by, field=field)))
        return limits

    async def _of_text(self, text: str, option: str) -> Predicate:
        expression = parse_filter(text)
        try:
            await self._catalogue.fields.fill(self._fields_in(expression))
            return self._bound(expression)
        except _Mistake as mistake:
            cause, word = mistake.args
            raise FoldinError("invalid_request", f"{option}: {cause} {at_place(text, word.place)}.") from None

    def _held_by(self, key: int, field: Field | None) -> list[Any]:
        row = self._catalogue.records.get(key)
        return categories_of(row) if field == () else scalars(found_in(metadata_of(row), field or ()))

    def _in_categories(self, names: Sequence[str]) -> Predicate:
        return Among(self._catalogue.categories, frozenset(map(str.casefold, names)))

    def _column(self, field: Field) -> Column:
        return self._catalogue.fields.column(field) if field else self._catalogue.categories

    def _field(self, name: Word) -> Field | None:
        """Empty for the id and the categories. To a browser, a private field is one that does not exist."""
        fields, public = self._catalogue.fields, self._view.metadata_keys
        if name.text in (ITEM_ID, CATEGORY):
            return ()
        if field := fields.find(name.text, public):
            return field
        if self._is_lenient:
            return None
        known = {each.casefold(): each for each in fields.names()[:1000] if fields.find(each, public)}
        known |= {ITEM_ID: ITEM_ID, CATEGORY: CATEGORY}
        close = get_close_matches(name.text[:100].casefold(), known, 1)
        hint = f"; did you mean {known[close[0]]!r}" if close else ""
        raise _Mistake(f"no item has the {'' if public is None else 'public '}field {name.text[:100]!r}{hint}", name)

    def _fields_in(self, expression: Expression) -> list[Field]:
        if isinstance(expression, Condition):
            return [field] if (field := self._field(expression.field)) else []
        return [field for part in expression.parts for field in self._fields_in(part)]

    def _bound(self, expression: Expression) -> Predicate:
        if isinstance(expression, Condition):
            return self._condition(expression)
        parts = tuple(map(self._bound, expression.parts))
        if expression.operator == "NOT":
            return Not(parts[0])
        return AllOf(parts) if expression.operator == "AND" else any_of(parts)

    def _condition(self, condition: Condition) -> Predicate:
        name, operator = condition.field, condition.operator
        given = [self._given(word) for word in condition.values]
        if name.text == ITEM_ID and operator in ("IN", "EXISTS"):
            return (
                HasId(frozenset(str(value) for values in given for value in values)) if operator == "IN" else ANYTHING
            )
        if (field := self._field(name)) is None:
            return _NOTHING
        column = self._column(field)
        if operator == "EXISTS":
            return Exists(column)
        held: set[ValueType] = column.types() if field else {"text"}
        for word in condition.values:
            if not (word.is_reference or self._is_lenient):
                _check_type(name, held, word, is_ordered=operator != "IN")
        values = [[column.typing(value)[1] for value in each] for each in given]
        if operator == "IN":
            return Among(column, frozenset(value for each in values for value in each))
        last = condition.values[-1].text
        if operator in ("TO", "<=", ">") and len(last) == _BARE_DATE and typed(last)[0] == "date":
            values[-1] = [typed(f"{last}T23:59:59.999999")[1]]  # it stands for the whole day
        return _range(column, operator, values)

    def _given(self, word: Word) -> list[Any]:
        if not word.is_reference:
            return [word.text]
        if not self._context:
            if self._is_lenient:
                return []
            raise _Mistake("$item is the first of `items`, and there are none", word)
        key = self._context[0]
        return [self._catalogue.ids[key]] if word.text == ITEM_ID else self._held_by(key, self._field(word))


def _check_type(name: Word, held: set[ValueType], value: Word, *, is_ordered: bool) -> None:
    kind = typed(value.text)[0]
    fits = kind in held
    if held and not (fits and kind in _ORDERED if is_ordered else fits or "text" in held):
        holds = f"{name.text} holds {' and '.join(words for each, words in _HOLDS.items() if each in held)}"
        if is_ordered and not held & _ORDERED:
            raise _Mistake(f"{holds}, and only numbers and dates have an order", value)
        raise _Mistake(f"{holds}, which cannot be compared with {value.text[:100]!r}", value)
    if is_ordered and kind not in _ORDERED:
        raise _Mistake(f"{value.text[:100]!r} is neither a number nor a date", value)


def _range(column: Column, operator: str, values: list[list[Value]]) -> Predicate:
    ends = [each[0] for each in values if each and isinstance(each[0], float)]
    if len(ends) < len(values):  # the context item has no such number
        return _NOTHING
    low = -math.inf if "<" in operator else math.nextafter(ends[0], math.inf) if operator == ">" else ends[0]
    high = math.inf if ">" in operator else math.nextafter(ends[0], -math.inf) if operator == "<" else ends[-1]
    return Between(column, low, high)
