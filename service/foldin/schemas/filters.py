"""Reading a filter. The syntax is Meilisearch's."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal, NamedTuple, cast

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args

MAX_LENGTH, MAX_DEPTH, MAX_CONDITIONS = 4096, 32, 100

_GRAMMAR = r"""
?start: conjunction (_OR conjunction)* -> any_of
?conjunction: negation (_AND negation)* -> all_of
?negation: NOT negation -> inverse
    | "(" start ")"
    | name SIGN value -> compared
    | name value _TO value -> between
    | name [NOT] _IN "[" (value ("," value)* ","?)? "]" -> among
    | name [NOT] _EXISTS -> exists
name: WORD | STRING
value: WORD | STRING | REFERENCE

SIGN: /!=|<=?|>=?|=/
STRING: /'(\\.|[^'\\])*'|"(\\.|[^"\\])*"/s
WORD: /(?!(and|or|not|to|in|exists)(?![\w.+:-]))[\w.+:-]+/i
REFERENCE: /\$item\.[\w.-]+/
NOT: /not(?![\w.+:-])/i
_AND: /and(?![\w.+:-])/i
_OR: /or(?![\w.+:-])/i
_TO: /to(?![\w.+:-])/i
_IN: /in(?![\w.+:-])/i
_EXISTS: /exists(?![\w.+:-])/i
%ignore /\s+/
"""
_EXPECTED = {"SIGN": "a comparison such as = or <", "LPAR": "a field", "REFERENCE": "a value", "RPAR": "')'"}
_EXPECTED |= {"LSQB": "'['", "RSQB": "']'", "_AND": "AND", "_OR": "OR", "_TO": "TO", "_IN": "IN", "_EXISTS": "EXISTS"}


class Word(NamedTuple):
    """A field's name or a value, and where it stands."""

    text: str
    place: int
    is_reference: bool = False
    """Then ``text`` names a field of the context item."""


@dataclass(frozen=True)
class Condition:
    field: Word
    operator: str
    """``IN``, ``TO``, ``EXISTS`` or a sign of order."""
    values: tuple[Word, ...] = ()


@dataclass(frozen=True)
class Compound:
    operator: Literal["AND", "OR", "NOT"]
    parts: tuple["Expression", ...]


Expression = Condition | Compound


def at_place(text: str, place: int) -> str:
    """Words that show a place in a filter."""
    start = max(place - 30, 0)
    shown = (
        f"{'...' * (start > 0)}{text[start:place]}<here>{text[place : place + 30]}{'...' * (place + 30 < len(text))}"
    )
    return f"at character {place + 1} ({shown})"


@lru_cache(1024)
def parse_filter(text: str) -> Expression:
    """Raises `ValueError`, which shows the place."""
    try:
        expression = cast(Expression, _parser().parse(text))
    except UnexpectedInput as error:
        has_ended = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        place = len(text) if has_ended else error.pos_in_stream or 0
        accepted = error.interactive_parser.accepts()  # type: ignore[no-untyped-call]
        expected = [words for name, words in _EXPECTED.items() if name in accepted]
        problem = f"expected {', '.join(expected[:-1])}{' or ' * (len(expected) > 1)}{expected[-1]}"
        if not isinstance(error, UnexpectedToken) and text[place] in "'\"":
            problem = "a quote is not closed"
        raise ValueError(f"{problem} {at_place(text, place)}") from None
    if _conditions(expression, MAX_DEPTH) > MAX_CONDITIONS:
        raise ValueError(f"a filter has at most {MAX_CONDITIONS} conditions; use IN for many values of one field")
    return expression


def _conditions(expression: Expression, depth: int) -> int:
    if isinstance(expression, Condition):
        return 1
    if not depth:
        raise ValueError(f"a filter nests at most {MAX_DEPTH} deep")
    return sum(_conditions(part, depth - 1) for part in expression.parts)


@v_args(inline=True)
class _Builder(Transformer[Token, Expression]):
    def value(self, token: Token) -> Word:
        text = re.sub(r"""\\(['"\\])""", r"\1", token[1:-1]) if token.type == "STRING" else token.removeprefix("$item.")
        return Word(str(text), token.start_pos or 0, token.type == "REFERENCE")

    name = value

    def any_of(self, *parts: Expression) -> Expression:
        return Compound("OR", parts) if len(parts) > 1 else parts[0]

    def all_of(self, *parts: Expression) -> Expression:
        return Compound("AND", parts) if len(parts) > 1 else parts[0]

    def inverse(self, _: Token, part: Expression) -> Expression:
        return self.negated(part)

    def negated(self, part: Expression) -> Expression:
        return Compound("NOT", (part,))

    def compared(self, field: Word, sign: Token, value: Word) -> Expression:
        if sign in ("=", "!="):
            return self.among(field, sign == "!=", value)
        return Condition(field, str(sign), (value,))

    def between(self, field: Word, low: Word, high: Word) -> Expression:
        return Condition(field, "TO", (low, high))

    def among(self, field: Word, negated: object, *values: Word) -> Expression:
        condition = Condition(field, "IN", values)
        return self.negated(condition) if negated else condition

    def exists(self, field: Word, negated: object) -> Expression:
        return self.negated(Condition(field, "EXISTS")) if negated else Condition(field, "EXISTS")


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", transformer=_Builder())
