"""What a released version stored opens whole, and answers as it did before any retrain."""

import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from foldin_core import Recommender
from tests.releases.record import USERS, library_answers, service_answers
from tests.support.postgres import find_binaries
from tests.support.tastes import planted_csv

ARCHIVES = sorted((Path(__file__).parents[2] / "releases").glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name.removesuffix(".tar.xz"))
def recorded(request, tmp_path):
    folder = tmp_path / "recorded"
    with tarfile.open(request.param) as archive:
        archive.extractall(folder, filter="data")
    return folder


def assert_holds(found, expected, where="answers"):
    """Later releases may add fields, and another CPU rounds differently."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_holds(found[name], value, f"{where}.{name}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), where
        for place, pair in enumerate(zip(found, expected, strict=True)):
            assert_holds(*pair, f"{where}[{place}]")
    else:
        assert found == (pytest.approx(expected, abs=1e-4) if isinstance(expected, float) else expected), where


def without_ranks(answers):
    """A dislike now lowers the items like it. Those users' other answers must hold."""
    for own in map(answers.get, USERS):
        if min(own["ratings"].values(), default=5) < 3:
            del own["best"]
    return answers


@pytest.mark.both_databases
def test_a_released_database_opens_whole(site, recorded):
    if site.database_url:
        restore = [find_binaries() / "psql", "--set=ON_ERROR_STOP=1", "--file", recorded / "postgres.sql"]
        subprocess.run([*restore, site.database_url], check=True, stdout=subprocess.DEVNULL)
        site.sql("CREATE PUBLICATION changes FOR ALL TABLES")  # which refuses updates of a table without a key
    else:
        site.data_dir.mkdir()
        shutil.copy(recorded / "foldin.db", site.data_dir)
    expected = json.loads((recorded / ("postgres.json" if site.database_url else "sqlite.json")).read_text())
    server, keys = site.serve(), expected["keys"]
    assert_holds(service_answers(server.using(keys["admin"])), without_ranks(expected["answers"]))
    statuses = [
        server.using(keys[name]).http.get("/v1/items/a1").status_code for name in ("server", "public", "revoked")
    ]
    assert statuses == [200, 200, 401]

    report = server.upload("ratings", planted_csv() + "erased,a1,5\nguest,a1,5\naccount,a9,5\naccount,deleted,5\n")
    assert (report["changed"], report["held_back"]) == (0, 4)
    server.rate("José/ü 7", {"b7": 3})
    assert server.ratings("José/ü 7") == expected["answers"]["José/ü 7"]["ratings"] | {"b7": 3}
    assert server.delete("/v1/users/late")["accepted"] == 1
    assert server.post("/v1/admin/models/1/activate")["active"]
    assert server.top("fan-b1")[0].startswith("b")
    assert server.retrain()["model_version"] == 3


def test_a_folder_saved_by_a_released_library_opens(recorded):
    expected = json.loads((recorded / "library.json").read_text())
    answers = library_answers(Recommender.load(recorded / "library"))
    for found, wanted in zip(answers["lists"], expected.pop("lists"), strict=True):  # dislikes now count otherwise
        assert {item[0] for item, _ in found} == {item[0] for item, _ in wanted}
    assert_holds(answers, expected)


def test_a_sites_own_refund_type_becomes_the_built_in_one(sqlite_site, recorded):
    sqlite_site.data_dir.mkdir()
    shutil.copy(recorded / "foldin.db", sqlite_site.data_dir)
    sqlite_site.sql("DELETE FROM events")
    sqlite_site.sql("INSERT INTO event_types SELECT count(*), 'refund', 0, true FROM event_types")
    both = "FROM event_types WHERE name IN ('purchase', 'refund')"
    sqlite_site.sql(f"INSERT INTO events SELECT 1, 1, key, key, 0, key, 1, false {both}")
    server = sqlite_site.serve(event_weights="refund=0,rent=2,lend=1")
    assert server.stats()["events"] == 0
    assert server.http.get("/v1/admin/exports/events").text.count('"type":"refund"') == 1
