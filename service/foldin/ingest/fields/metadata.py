"""The type of a catalogue's column in a file that has only text."""

import math
import re
from functools import lru_cache
from typing import Any

from foldin.ingest.cells import is_missing
from foldin.ingest.fields.numbers import NumberColumn
from foldin.ingest.names import MEASURES

FLAGS = dict.fromkeys(("true", "yes", "wahr", "vrai", "verdadero", "是"), True)
FLAGS |= dict.fromkeys(("false", "no", "falsch", "faux", "falso", "否"), False)
_NAMES_A_CODE = re.compile(r"(?i:(^|[\W_])(ids?|no|nr)$|(code|sku|isbn|ean|upc|gtin|mpn|zip|phone)\d*$)|[a-z]I[Dd]$")
_IS_A_CODE = re.compile(r"-?0\d|\+|.*\d{16}|\d+[eE]\d")
_DECIMAL_COMMA = re.compile(r",(\d{1,2}|\d{4,})\D*$|^\D*0,|\.\d{3}[.,]")
_MAY_BE_A_LIST = re.compile(r"(?!\d,\d{3}|\d\d+,\d$)[1-9]\d*(,[1-9]\d*)+")
_WITH_POINT, _WITH_COMMA = NumberColumn("", ","), NumberColumn("", ".")


class ColumnType:
    def __init__(self, name: str) -> None:
        self._lead_of_numbers = 0
        """Not negative while nine in ten of the distinct cells are numbers."""
        self._all_flags = self._may_be_numbers = not _NAMES_A_CODE.search(name)
        self._has_value = self._has_decimal_comma = self._has_decimal_point = False
        self._has_list, self._commas_are_marks = False, bool(MEASURES.search(name.lower()))
        self.see = lru_cache(2**10)(self._see)

    @property
    def may_be_lists(self) -> bool:
        """``36,38`` could be two sizes, unless the name or a cell such as ``9,00`` or ``12,5`` says otherwise."""
        return self._may_be_numbers and self._lead_of_numbers >= 0 and self._has_list and not self._commas_are_marks

    def value(self, cell: Any) -> Any:
        """Once all cells have been seen. None for one that marks a missing number or flag."""
        are_numbers = self._may_be_numbers and self._lead_of_numbers >= 0 and not self.may_be_lists
        if not (self._has_value and isinstance(cell, str) and (self._all_flags or are_numbers)):
            return cell
        if is_missing(cell):
            return None
        if self._all_flags:
            return FLAGS.get(cell.lower(), cell)
        number = (_WITH_COMMA if self._has_decimal_comma and not self._has_decimal_point else _WITH_POINT).parse(cell)
        return cell if math.isnan(number) else int(number) if number.is_integer() and abs(number) < 2**53 else number

    def _see(self, cell: str) -> None:
        if (self._all_flags or (self._may_be_numbers and self._lead_of_numbers > -9000)) and not is_missing(cell):
            self._has_value = True
            self._all_flags &= cell.lower() in FLAGS
            has_comma = bool(_DECIMAL_COMMA.search(cell))
            number = (_WITH_COMMA if has_comma else _WITH_POINT).parse(cell)
            self._may_be_numbers &= not _IS_A_CODE.match(cell)
            self._lead_of_numbers += -9 if math.isnan(number) else 1
            self._has_list |= (is_list := bool(_MAY_BE_A_LIST.fullmatch(cell)))
            self._commas_are_marks |= "," in cell and not (is_list or math.isnan(number))
            self._has_decimal_comma |= has_comma
            self._has_decimal_point |= bool(re.search(r"\.(\d{1,2}|\d{4,})\D*$", cell))
