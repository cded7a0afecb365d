"""Training on a Dask cluster of real processes."""

import json
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple

import numpy as np
import pytest
from numpy.testing import assert_equal

from benchmarks.datasets import generate
from foldin.settings import Settings
from foldin.store.connection import Database
from foldin.training.data import training_data
from foldin_core.cluster.sharded import ShardedHistories
from foldin_core.cluster.workers import connect
from foldin_core.data.blocks import shard_blocks
from foldin_core.data.interactions import Interactions
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.errors import TrainingError
from foldin_core.settings import TrainingSettings
from foldin_core.training import train
from tests.support.cluster import Cluster
from tests.support.site import Site, eventually


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Tests may add workers and kill those, but leave the first alive."""
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.add_workers(1)
        yield cluster


def upload_ratings_and_events(server):
    data = generate(260_000, 6000, 1500, trending=True)
    rows = list(zip(*(column.tolist() for column in (data.users, data.items, data.ratings, data.times)), strict=True))
    ratings = (f"u{user},i{item},{rating},{at}\n" for n, (user, item, rating, at) in enumerate(rows) if n % 5)
    events = (f"u{user},i{item},{('view', 'purchase')[at % 2]},{at}\n" for user, item, _, at in rows[::4])
    server.upload("ratings", "user_id,item_id,rating,timestamp\n" + "".join(ratings))
    server.upload("events", "user_id,item_id,type,timestamp\n" + "".join(events))


def served_model(site, server, version):
    eventually(lambda: server.stats()["model_version"] == version)
    (checksums,) = site.data_dir.glob("cache/model/*/checksums.json")
    return json.loads(checksums.read_text()), [server.recommendations(f"u{user}") for user in range(20)]


def test_a_cluster_that_loses_a_worker_gives_the_local_model_bit_for_bit(sqlite_site, cluster):
    server = sqlite_site.start(dask_scheduler=cluster.address)
    (doomed,) = cluster.add_workers(1)
    upload_ratings_and_events(server.wait_until_ready())
    job_id = server.post("/v1/admin/retrain", {"epochs": 9, "tune": False})["id"]

    def both_hold_blocks():
        assert server.job(job_id)["status"] in ("queued", "running")
        return min(cluster.blocks()) >= 2

    eventually(both_hold_blocks)
    doomed.kill()
    assert server.job(job_id)["progress"] < 0.8
    eventually(lambda: server.job(job_id)["status"] != "running")
    assert server.job(job_id)["status"] == "succeeded", server.job(job_id)
    on_the_cluster = served_model(sqlite_site, server, 1)
    eventually(lambda: cluster.blocks() == [0])

    assert sqlite_site.run("train", "--no-tune").returncode == 0
    assert served_model(sqlite_site, server, 2) == on_the_cluster


def test_shards_hold_what_a_local_run_reads(shared_site, server, cluster, user, item, monkeypatch):
    server.rate(user, {"a1": 5, "a2": 1, item: 3})
    server.delete(f"/v1/users/{user}/ratings/a2")
    events = [(user, "a1", "view"), (user, "a1", "view"), (user, "b1", "purchase"), (f"{user}-shy", "b2", "dismiss")]
    server.post("/v1/events", [dict(zip(("user_id", "item_id", "type"), event, strict=True)) for event in events])
    server.delete(f"/v1/items/{item}")
    monkeypatch.setattr("foldin.training.data._ROWS_PER_READ", 100)

    def read(**options):
        settings = Settings(data_dir=shared_site.data_dir, database_url=shared_site.database_url, **options)
        database = Database(settings)
        with training_data(database, settings, TrainingSettings()) as (feedback, item_keys, changed_rows):
            database.close()
            return type(feedback), (astuple(feedback.part(0, len(feedback.offsets) - 1)), item_keys, changed_rows)

    (local_kind, local), (kind, sharded) = read(), read(dask_scheduler=cluster.address)
    server.delete(f"/v1/users/{user}")
    server.delete(f"/v1/users/{user}-shy")
    assert (local_kind, kind) == (Interactions, ShardedHistories)
    assert_equal(sharded, local)


def test_als_on_sparse_data_with_many_ties_and_a_scorer_matches_too(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("foldin_core.data.blocks._PAIRS_PER_SHARD", 2000)
    data, settings = generate(9000, 400, 1000).interactions(), TrainingSettings("als", epochs=2)
    with connect(cluster.address) as workers:
        sharded = ShardedHistories([data.part(0, 150), data.part(150, 400)], data.n_items, workers, tmp_path)
        assert len(shard_blocks(sharded.offsets)) == 5
        theirs = train(sharded, settings, tune=True)
    ours = train(sharded.part(0, len(sharded.offsets) - 1), settings, tune=True)
    assert theirs.report == ours.report and ours.report["tuned"]
    assert_equal(theirs.reach.links, ours.reach.links)
    assert_equal(theirs.reach.factors, ours.reach.factors)
    assert_equal(astuple(theirs.rating), astuple(ours.rating))
    for name in ("successor", "transitions", "demand"):
        assert_equal(astuple(theirs.signals[name]), astuple(ours.signals[name]))
    assert_equal(astuple(theirs.scorer), astuple(ours.scorer))


def test_a_worker_may_die_while_blocks_are_dealt_out(cluster):
    (doomed,) = cluster.add_workers(1)
    matrix = SparseRows.of_ratings(generate(100, 20, 10).interactions())

    def read(first, last):
        doomed.kill()
        eventually(lambda: len(cluster.blocks()) == 1)
        return matrix.part(first, last)

    with connect(cluster.address) as workers:
        counts = workers.map(read, {}, [(0, 5), (5, 20)], SparseRows.counts, [])
    assert_equal(np.concatenate(counts), matrix.counts())


def test_a_worker_with_another_release_is_refused(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("foldin_core.cluster.workers.version", lambda _: f"0.{os.getpid()}")
    data = generate(100, 20, 10).interactions()
    with connect(cluster.address) as workers, pytest.raises(TrainingError, match=f"needs foldin 0.{os.getpid()}"):
        train(ShardedHistories([data], data.n_items, workers, tmp_path))


def test_a_cluster_that_cannot_be_used_fails_the_job_and_says_why(tmp_path):
    def outcome(name, address, *options, **environment):
        (tmp_path / name).mkdir()
        site = Site(tmp_path / name, dask_scheduler=address)
        command = site.command("train", *options)
        done = subprocess.run(command, env=site.environment() | environment, capture_output=True, text=True)
        assert done.returncode == 1
        return " ".join(done.stderr.split())

    (tmp_path / "distributed.py").write_text("raise ModuleNotFoundError('No module named distributed')")
    without_dask = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    with socket.socket() as closed, ThreadPoolExecutor(4) as pool:
        closed.bind(("127.0.0.1", 0))
        nowhere = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        unreachable = pool.submit(outcome, "unreachable", nowhere)
        with Cluster(tmp_path) as empty:
            idle = pool.submit(outcome, "idle", empty.address)
            assert "foldin[dask]" in outcome("bare", nowhere, PYTHONPATH=without_dask)
            # It gets as far as reading the empty database, so it never asked the cluster.
            assert "no feedback" in outcome("sgd", nowhere, "--algorithm", "sgd")
            assert f"{empty.address} has had no workers" in idle.result()
        assert f"{nowhere} cannot be reached" in unreachable.result()
