"""Public data sets, if FOLDIN_TEST_DATA names a folder that holds them."""

import os
from pathlib import Path

import pytest

from foldin.ingest import ReadOptions, read_file

DATA = os.environ.get("FOLDIN_TEST_DATA")


@pytest.mark.skipif(not DATA, reason="FOLDIN_TEST_DATA is not set")
@pytest.mark.parametrize(
    ("name", "kind", "rows", "accepted", "skipped"),
    [
        ("ml-latest-small/ratings.csv", "ratings", 100_836, 100_836, []),
        ("ml-latest-small/movies.csv", "items", 9_742, 9_742, []),
        ("movietweetings/ratings.dat", "ratings", 100_000, 100_000, []),
        ("movietweetings/movies.dat", "items", 10_506, 10_506, []),
        ("goodbooks/ratings.csv", "ratings", 298_176, 298_176, []),
        ("goodbooks/ratings-first-release.csv.gz", "ratings", 981_756, 979_478, []),
        ("goodbooks/books.csv", "items", 10_000, 10_000, []),
        ("online-retail/online-retail.csv.gz", "events", 541_909, 401_549, [135_080]),
    ],
)
def test_public_files_give_their_known_counts(name, kind, rows, accepted, skipped, tmp_path):
    options = ReadOptions(event_type="purchase", event_types=["purchase"])
    with read_file(Path(DATA, name), kind, options, work_dir=tmp_path) as file:
        assert (file.report.rows, file.report.accepted) == (rows, accepted)
        assert [entry.count for entry in file.report.skipped_by_cause] == skipped
