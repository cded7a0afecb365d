import re
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.site import eventually
from tests.support.tastes import planted_csv


def test_the_demo_prints_commands_that_give_a_personal_list_and_cleans_up(sqlite_site):
    server = sqlite_site.start("demo", admin_key=None, database_url="postgres://127.0.0.1:1/real").wait_until_ready()
    assert "generated" in server.log
    script = "\n".join(re.findall(r"^    (KEY=.*|curl .*)$", server.log, re.MULTILINE))
    output = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, check=True).stdout
    assert output.count('"source":"personal"') == output.count('"categories":["Sci-Fi"]') == 5
    assert server.using(re.search(r"#key=(\S+)", server.log)[1]).stats()["model_version"] == 1
    folder = Path(
        re.search(r"(.*)/foldin.db", "\n".join(file.path for file in psutil.Process(server.process.pid).open_files()))[
            1
        ]
    )
    assert server.stop() == 0
    assert not folder.exists()
    assert not sqlite_site.data_dir.exists()


def test_help_imports_nothing_heavy():
    code = "import sys, foldin.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "numba", "sqlalchemy", "pydantic", "fastapi", "duckdb"} & set(loaded)


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (["train"], {"rating_scale": "five"}, "FOLDIN_RATING_SCALE"),
        (["train"], {"event_weights": "rent=-1"}, "FOLDIN_EVENT_WEIGHTS"),
        (["train"], {"database_url": "mysql://user:hunter2@127.0.0.1/db"}, "FOLDIN_DATABASE_URL"),
        (["train"], {"database_url": "postgres://user:hunter2@hunter2@127.0.0.1/db"}, "percent-encoded"),
        (["train"], {"data_dir": "/dev/null/data"}, "FOLDIN_DATA_DIR"),
        (["train", "--factors", "0"], {}, "--factors"),
        (["export", "ratings", "out.docx"], {}, ".parquet"),
        (["keys", "revoke", "key_0"], {}, "No key"),
    ],
)
def test_a_mistake_gets_one_clear_line(sqlite_site, arguments, settings, cause):
    done = sqlite_site.run(*arguments, **settings)
    assert (done.returncode, len(re.sub("Created a new database.*\n", "", done.stderr).splitlines())) == (1, 1), (
        done.stderr
    )
    assert cause in done.stderr
    assert "hunter2" not in done.stderr


def test_an_export_from_the_wrong_folder_replaces_nothing(sqlite_site):
    earlier = sqlite_site.write("ratings.csv", "last night's export")
    assert "no database" in sqlite_site.run("export", "ratings", earlier).stderr
    assert earlier.read_text() == "last night's export"


def test_a_busy_port_is_named(sqlite_site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = sqlite_site.run("serve", "--port", taken.getsockname()[1])
    assert (done.returncode, "--port" in done.stderr) == (1, True)


def test_a_server_picks_up_what_commands_import_and_train_beside_it(sqlite_site):
    server = sqlite_site.serve()
    imported = sqlite_site.run("import", "ratings", sqlite_site.write("ratings.csv", planted_csv()))
    assert "imported 1,440 ratings" in imported.stdout
    assert "Model version 1 (bayes) is active" in sqlite_site.run("train").stdout
    eventually(lambda: server.stats()["model_version"] == 1)
    assert server.top("fan-b0")[0].startswith("b")


def test_evaluate_compares_every_method_with_the_baselines(sqlite_site):
    sqlite_site.json("import", "ratings", sqlite_site.write("ratings.csv", planted_csv()))
    table = sqlite_site.run("evaluate").stdout
    for word in (
        "RMSE",
        "MAE",
        "NDCG@10",
        "Recall@10",
        "Coverage",
        "bayes",
        "sgd",
        "als",
        "svdpp",
        "user_cf",
        "item_cf",
        "mean",
        "popular",
    ):
        assert word in table
    refused = sqlite_site.run("evaluate", "--split", "time")
    assert (refused.returncode, "time" in refused.stderr, "Traceback" in refused.stderr) == (1, True, False)
