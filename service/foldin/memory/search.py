"""The items' titles, ids and categories, arranged for searching."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np

from foldin.store.ids import Keys
from foldin_core.arrays import Mask
from foldin_core.serving import searchable

_PAGE = 128
_BREAK = "\0"  # which no title holds


class SearchText:
    """Neighbouring keys share one string, so a search rules out most of them at once. Any thread may search."""

    def __init__(self) -> None:
        self._pages: dict[int, str] = {}

    def update(self, texts: Mapping[int, Sequence[str | None]]) -> None:
        """Each key's title, and then its other texts."""
        for number, keys in groupby(sorted(texts), lambda key: key // _PAGE):
            page = self._page(number)
            for key in keys:
                page[key % _PAGE] = searchable("\t".join([text or "" for text in texts[key]]))
            self._pages[number] = _BREAK.join(page)

    def holds(self, text: str, keys: Keys) -> Mask:
        """Whether each has every word of ``text``."""
        words, own = searchable(text).split(), (self._page(key // _PAGE)[key % _PAGE] for key in keys.tolist())
        return np.array([all(word in each for word in words) for each in own], np.bool_)

    def find(self, text: str) -> tuple[Keys, Mask]:
        """The keys that have every word, and whether the title holds them as a phrase, from a word on, or is the id."""
        words = searchable(text).split()
        phrase, pages = " ".join(words), list(self._pages.items())
        words = sorted(set(words), key=len, reverse=True)
        for word in words:
            pages = [(number, page) for number, page in pages if word in page]
        keys: list[int] = []
        as_phrase: list[bool] = []
        for number, page in pages:
            found = [(key, each) for key, each in enumerate(page.split(_BREAK), number * _PAGE) if each]
            for word in words:
                found = [entry for entry in found if word in entry[1]]
            keys += [key for key, _ in found]
            parts = (each.split("\t", 2) for _, each in found)
            as_phrase += [f" {phrase}" in f" {title}" or item_id == phrase for title, item_id, *_ in parts]
        return np.array(keys, np.int32), np.array(as_phrase, np.bool_)

    def _page(self, number: int) -> list[str]:
        return self._pages.get(number, _BREAK * (_PAGE - 1)).split(_BREAK)
