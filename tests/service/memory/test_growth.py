"""What a server keeps, of requests that it refuses and of those that it stores."""

import asyncio
import tracemalloc
from contextlib import closing

import pytest

from foldin.access.callers import Access
from foldin.memory.memory import Memory
from foldin.runtime import metrics
from foldin.settings import Settings
from foldin.startup import open_database
from foldin.store.ratings import Rating, post_ratings


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path)


@pytest.fixture
def database(settings):
    with closing(open_database(settings)) as database:
        yield database


def bytes_kept_by_each(step, count):
    step(count)
    tracemalloc.start()
    try:
        for number in range(count):
            step(number)
        return tracemalloc.get_traced_memory()[0] / count
    finally:
        tracemalloc.stop()


def test_wrong_tokens_are_not_kept(database, settings):
    access, memory = Access(settings), Memory(database, settings)
    assert bytes_kept_by_each(lambda n: access.identify(memory, b"eyJ%d.%b.x" % (n, b"a" * 60_000)), 100) < 1000


def test_a_lone_write_takes_no_more_memory_than_its_row(database, settings):
    def write(number):
        with database.write() as tx:
            post_ratings(tx, [Rating(f"u{number % 40}", f"i{number // 40}", 4, None)])
            changes = memory.read_changes(tx)
        runner.run(memory.apply(changes))

    memory = Memory(database, settings)
    with asyncio.Runner() as runner:
        assert bytes_kept_by_each(write, 1000) < 600


def test_workers_that_start_together_may_both_clear_a_dead_ones_metrics(tmp_path, monkeypatch):
    (tmp_path / "gauge_livesum_4194305.db").touch()  # past the highest process id
    monkeypatch.setenv(metrics.MULTIPROCESS_VARIABLE, str(tmp_path))
    remove = metrics.os.remove
    monkeypatch.setattr("os.remove", lambda path: [remove(path), remove(path)])
    metrics.forget_dead_workers()
    assert not list(tmp_path.iterdir())
