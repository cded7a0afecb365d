"""The engine's shortcuts give what the plain way does."""

from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldin.memory import pairs, shared_read
from foldin.memory.catalogue import Catalogue
from foldin.memory.titles import Titles
from foldin.rules import NO_TIME
from foldin.settings import Settings
from foldin.store.changes import RATING_ROW, changed_ratings
from foldin.store.connection.database import Database
from foldin.store.items import ItemRow

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
texts = st.text("abc ", max_size=8)


@seeded
@given(st.lists(st.dictionaries(st.integers(120, 135), st.none() | texts), max_size=4), texts.filter(str.strip))
def test_a_title_search_finds_what_reading_every_title_would(updates, text):
    titles, plain = Titles(), {}
    for update in updates:
        titles.update(update)
        plain |= update
    phrase = " ".join(text.split())
    expected = {
        key: f" {phrase}" in f" {title}"
        for key, title in plain.items()
        if title and all(word in title for word in text.split())
    }
    assert dict(zip(*(part.tolist() for part in titles.search(text)), strict=True)) == expected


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


@seeded
@given(st.none() | st.floats(-1e9, 1e9), st.just(NO_TIME) | st.integers(-(10**15), 4 * 10**15))
def test_a_posted_rating_becomes_the_pair_that_a_snapshot_would_hold(rating, at):
    _, (expected,) = pairs.from_ratings(np.array([(1, 7, rating, at)], RATING_ROW))
    np.testing.assert_equal(pairs.from_rating(7, rating, at), expected.item())


@pytest.mark.parametrize("written_meanwhile", [False, True])
def test_a_read_shared_among_processes_gives_the_rows_of_one_moment(
    shared_site, server, user, monkeypatch, written_meanwhile
):
    monkeypatch.setattr(shared_read, "_ROWS_PER_PROCESS", 100)
    monkeypatch.setattr(shared_read, "available_cores", lambda: 2)
    users = [f"{user}-{n}" for n in range(20)]
    server.post("/v1/ratings", [{"user_id": each, "item_id": "a1", "rating": 1} for each in users])
    options = Settings(data_dir=shared_site.data_dir, database_url=shared_site.database_url)
    with closing(Database(options)) as database, database.read() as tx:
        if written_meanwhile:
            server.post("/v1/ratings", [{"user_id": each, "item_id": "a1", "rating": 2} for each in users])
        shared, plain = shared_read.read_all_ratings(tx, options), changed_ratings(tx, 0)
    assert len(plain) > 1000
    assert np.sort(shared).tobytes() == np.sort(plain).tobytes()
