"""The items' titles, ids and categories, arranged for searching."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from foldin.store.ids import Keys
from foldin_core.arrays import Mask
from foldin_core.serving import searchable

_PAGE = 128
_BREAK = "\0"  # which no title holds


class SearchText:
    """Neighbouring keys share one string, so a search rules out most of them at once. Any thread may search.

    ``texts_of`` gives a key's title, its id and then its other texts. A search joins those that have changed.
    """

    def __init__(self, texts_of: Callable[[int], Sequence[str | None]]) -> None:
        self._texts_of = texts_of
        self._pages: dict[int, list[str]] = {}
        """Each is empty until a search fills it. A change puts another in its place, so none is filled too late."""

    def update(self, keys: Iterable[int]) -> None:
        self._pages |= {number: [] for number in {key // _PAGE for key in keys}}

    def holds(self, text: str, keys: Keys) -> Mask:
        """Whether each has every word of ``text``."""
        words = searchable(text).split()
        return np.array([all(word in each for word in words) for each in map(self._text, keys.tolist())], np.bool_)

    def find(self, text: str) -> tuple[Keys, Mask]:
        """The keys that have every word, and whether the title holds them as a phrase, from a word on, or is the id."""
        words = searchable(text).split()
        phrase = " ".join(words)
        pages = [(number, self._filled(number, page)) for number, page in list(self._pages.items())]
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

    def _text(self, key: int) -> str:
        return searchable("\t".join([text or "" for text in self._texts_of(key)]))

    def _filled(self, number: int, page: list[str]) -> str:
        if not page:
            page.append(_BREAK.join(map(self._text, range(number * _PAGE, (number + 1) * _PAGE))))
        return page[0]
