"""What an item's record says about it, as weighted terms. It needs no dictionary, so it works in any script."""

import re
import unicodedata
import zlib
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from foldin_core.arrays import Floats
from foldin_core.data.sparse_rows import SparseRows

_ACCENTS = re.compile("[\u0300-\u036f]")
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
"""Scripts whose words have no spaces between them, or long endings. Each character stands for a word."""
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0981-\u0dff])+")  # with Indic vowel signs
_SAYS_NOTHING = re.compile(r"[\d\W]*$|\d{4}-\d\d-\d\d|(https?:)?/|(true|false|yes|no)$", re.IGNORECASE)
_PAIR_WEIGHT, _STEM_WEIGHT, _STEM_LETTERS = 0.5, 0.4, 5
_SHORT_TEXT, _MOST_VALUES = 200, 30
_DESCRIPTION_WORDS, _DESCRIPTION_LENGTH = 100, 2.0
_DIRECTIONS, _KEPT_DIRECTIONS, _EMBEDDING_LENGTH = 2048, 48, 4.0


class Record(NamedTuple):
    title: str | None = None
    description: str | None = None
    categories: Sequence[str] = ()
    metadata: Mapping[str, Any] = {}
    embedding: Floats | None = None


def searchable(text: str) -> str:
    """Without case and accents."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    return text.casefold()


def item_terms(records: Iterable[Record]) -> SparseRows:
    """A row for each record. A column is a term's hash, so rows that were made apart can be compared."""
    offsets, hashes, weights = [0], array("I"), array("f")
    for record in records:
        terms = _terms(record)
        hashes.extend(map(zlib.crc32, map(str.encode, terms)))
        weights.extend(terms.values())
        offsets.append(len(hashes))
    return SparseRows(np.array(offsets), np.array(hashes, np.uint32).view(np.int32), np.array(weights, np.float32))


def _terms(record: Record) -> dict[str, float]:
    terms: dict[str, float] = {}
    if record.description and (words := _words(re.sub(r"<[^<>]*>", " ", record.description))[:_DESCRIPTION_WORDS]):
        terms |= _of_words(words, min(_DESCRIPTION_LENGTH / len(words) ** 0.5, 1))  # a long one says no more
    for name, text in _short_texts(record.metadata):
        parts = [part.strip() for part in searchable(text).split(",")]
        terms |= {f"{name}={term}": 1 for term in (*parts, *_WORD.findall(" ".join(parts)))}
    terms |= {f"={searchable(category)}": 1 for category in record.categories}
    terms |= _of_words(_words(record.title or ""), 1)
    return terms if record.embedding is None else terms | _of_embedding(record.embedding)


def _words(text: str) -> list[str]:
    return _WORD.findall(searchable(text))


def _of_words(words: list[str], weight: float) -> dict[str, float]:
    """With their beginnings, which join "teacup" to "teacups", and their pairs, which tell names and phrases."""
    stems = dict.fromkeys(
        (f"{word[:_STEM_LETTERS]}*" for word in words if len(word) >= _STEM_LETTERS), weight * _STEM_WEIGHT
    )
    return stems | dict.fromkeys(map(" ".join, pairwise(words)), weight * _PAIR_WEIGHT) | dict.fromkeys(words, weight)


def _short_texts(metadata: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Not numbers, dates, flags or addresses."""
    for name, value in metadata.items():
        for text in value[:_MOST_VALUES] if isinstance(value, list) else (value,):
            if isinstance(text, dict):
                yield from ((f"{name}.{inner}", each) for inner, each in _short_texts(text))
            elif isinstance(text, str) and len(text) <= _SHORT_TEXT and not _SAYS_NOTHING.match(text):
                yield name, text


def _of_embedding(embedding: Floats) -> dict[str, float]:
    """The fixed random directions that it points along most. The nearer two embeddings, the more they share."""
    along = _directions(len(embedding)) @ (embedding / max(np.abs(embedding).max(), 1e-30))
    order = np.argsort(-np.abs(along))[: _KEPT_DIRECTIONS + 1]
    leads = np.sqrt(np.abs(along[order[:-1]]) - abs(along[order[-1]]))
    weights = (leads * (_EMBEDDING_LENGTH / max(float(np.linalg.norm(leads)), 1e-30))).tolist()
    signed = np.where(along[order] > 0, order, ~order).tolist()
    return {f"#{len(embedding)} {each}": weight for each, weight in zip(signed, weights, strict=False) if weight}


@lru_cache(4)
def _directions(width: int) -> Floats:
    directions = np.random.default_rng(width).standard_normal((_DIRECTIONS, width), np.float32)
    return np.asarray(directions / np.linalg.norm(directions, axis=1, keepdims=True))
