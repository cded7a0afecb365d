"""The items' titles, arranged for searching."""

import unicodedata
from collections.abc import Mapping
from itertools import groupby

import numpy as np

from foldin.store.ids import Keys
from foldin_core.arrays import Mask

_PAGE = 128
_BREAK = "\0"  # which no title holds


def _searchable(text: str) -> str:
    """Without case and accents."""
    if not text.isascii():
        text = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    return text.casefold()


class Titles:
    """Neighbouring keys share one string, so a search rules out most of them at once. Any thread may search."""

    def __init__(self) -> None:
        self._pages: dict[int, str] = {}

    def update(self, titles: Mapping[int, str | None]) -> None:
        for number, keys in groupby(sorted(titles), lambda key: key // _PAGE):
            page = self._pages.get(number, _BREAK * (_PAGE - 1)).split(_BREAK)
            for key in keys:
                page[key % _PAGE] = _searchable(titles[key] or "")
            self._pages[number] = _BREAK.join(page)

    def search(self, text: str) -> tuple[Keys, Mask]:
        """The keys whose title holds every word of ``text``, and whether it holds them as a phrase, from a word on."""
        words = _searchable(text).split()
        phrase, pages = " ".join(words), list(self._pages.items())
        words = sorted(set(words), key=len, reverse=True)
        for word in words:
            pages = [(number, page) for number, page in pages if word in page]
        keys: list[int] = []
        as_phrase: list[bool] = []
        for number, page in pages:
            found = [(key, title) for key, title in enumerate(page.split(_BREAK), number * _PAGE) if title]
            for word in words:
                found = [entry for entry in found if word in entry[1]]
            keys += [key for key, _ in found]
            as_phrase += [title.startswith(phrase) or f" {phrase}" in title for _, title in found]
        return np.array(keys, np.int32), np.array(as_phrase, np.bool_)
