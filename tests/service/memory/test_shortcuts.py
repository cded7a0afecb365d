"""Memory's shortcuts give what the plain way does."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from foldin.memory.catalogue import Catalogue
from foldin.memory.search import SearchText
from foldin.store.items import ItemRow

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
texts = st.text("abc ", max_size=8)


@seeded
@given(st.lists(st.dictionaries(st.integers(120, 135), st.none() | texts), max_size=4), texts.filter(str.strip))
def test_a_title_search_finds_what_reading_every_title_would(updates, text):
    plain = {}
    titles = SearchText(lambda key: (plain.get(key), ""))
    for update in updates:
        titles.find(text)
        plain |= update
        titles.update(update)
    phrase = " ".join(text.split())
    expected = {
        key: f" {phrase}" in f" {title}"
        for key, title in plain.items()
        if title and all(word in title for word in text.split())
    }
    assert dict(zip(*(part.tolist() for part in titles.find(text)), strict=True)) == expected
    assert titles.holds(text, np.arange(120, 136)).tolist() == [key in expected for key in range(120, 136)]


@seeded
@given(
    st.integers(0, 2**32),
    st.integers(1, 30) | st.just(2500),
    st.sampled_from([1, 3, 1000]),
    st.sampled_from([0.01, 0.5, 1]),
)
def test_the_top_items_are_those_of_a_full_sort(seed, n, levels, share):
    rng, size, catalogue = np.random.default_rng(seed), 3000, Catalogue()
    ids = ["", *map(str, rng.permutation(size - 1))]
    for keys in np.split(np.arange(1, size), [rng.integers(1, size - 1)]):  # the second part is newer than the ranking
        catalogue.rank_ids()
        catalogue.make_room(keys[-1])
        catalogue.put([ItemRow(key, ids[key], None, None, None, None) for key in keys.tolist()])
    scores, allowed = rng.integers(levels, size=size), rng.random(size) < share
    expected = sorted(np.flatnonzero(allowed).tolist(), key=lambda key: (-scores[key], ids[key]))
    assert catalogue.top(scores, allowed, n).tolist() == expected[:n]
