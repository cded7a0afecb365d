"""Records what a release stores and answers, for `test_stored_data.py`.

Run it once for each release that changes a stored format, on that release's code: ``python -m tests.releases.record``.
The data is generated.
"""

import json
import shutil
import subprocess
import tempfile
from importlib.metadata import version
from pathlib import Path

from foldin_core import Recommender
from tests.support.postgres import Postgres
from tests.support.site import Site, eventually, path_of
from tests.support.tastes import planted_csv, planted_items, planted_ratings

USERS = ("fan-a0", "fan-b1", "José/ü 7", "account", "guest", "erased", "late", "nobody")


def service_answers(server):
    """Everything that the stored data decides."""
    answers = {
        kind: [json.loads(line) for line in server.http.get(f"/v1/admin/exports/{kind}").text.splitlines()]
        for kind in ("ratings", "events", "items")
    }
    answers |= {name: server.get(f"/v1/admin/{name}")["items"] for name in ("keys", "jobs", "models")}
    counts = ("users", "items", "ratings", "events", "model_version", "rating_scale", "event_weights", "seq")
    answers["stats"] = {name: value for name, value in server.stats().items() if name in counts}
    answers["users"] = server.get("/v1/admin/users", n=1000)["items"]
    answers["similar"] = server.get("/v1/items/a1/similar", n=5)["items"]
    for user in USERS:
        answers[user] = {
            "ratings": server.ratings(user),
            "events": server.get(path_of("users", user, "events"))["items"],
            "best": server.recommendations(user, n=5),
            "rating": server.recommendations(user, n=5, strategy="rating"),
            "predictions": [server.prediction(user, item) for item in ("a3", "b3", "unknown")],
        }
    return answers


def library_answers(recommender):
    visitor = recommender.fold_in(["a1", "b2"], [5, 1])
    return {
        "lists": [recommender.recommend(user, 5) for user in ("fan-a0", "fan-b1", "nobody", visitor)],
        "predictions": [recommender.predict(user, "a3") for user in ("fan-a0", "nobody", visitor)],
        "similar": recommender.similar_items("a1", 5),
    }


def fill(site):
    """Use every table, and return the keys and the answers."""
    server = site.serve(rating_scale="1..5", event_weights="rent=4")
    server.upload("ratings", planted_csv())
    server.post("/v1/items", [*planted_items(), {"item_id": "b19", "hidden": True, "metadata": {"sale": None}}])
    for number, user in enumerate(("José/ü 7", "account", "guest", "erased")):
        server.rate(user, {f"a{number}": 5, f"b{number}": 2, "deleted": 3, "a9": 4})
        events = [
            {"user_id": user, "item_id": f"a{10 + number + day}", "type": kind, "timestamp": 1.7e9 + day * 86_400}
            for day, kind in enumerate(("view", "rent", "purchase", "dismiss"))
        ]
        server.post("/v1/events", [*events, events[2] | {"value": 2}])
    server.retrain(algorithm="als", factors=14)
    server.retrain(algorithm="bayes")
    server.rate("late", {"b1": 5, "b2": 4})
    server.post("/v1/users/account/merge", {"from_user_id": "guest"})
    for path in ("users/erased", "items/deleted", "users/account/ratings/a9", "users/account/events/a11"):
        server.delete(f"/v1/{path}")
    keys = {role: server.new_key(role)["key"] for role in ("admin", "server", "public")}
    revoked = server.new_key("server")
    server.delete(f"/v1/admin/keys/{revoked['id']}")
    eventually(lambda: not site.sql("SELECT 1 FROM tombstones WHERE NOT purged"))
    recorded = {"keys": keys | {"revoked": revoked["key"]}, "answers": service_answers(server)}
    assert server.stop() == 0
    return recorded


def record(folder, work):
    def write(name, value):
        (folder / name).write_text(json.dumps(value))

    with Site(work, data_dir=work / "sqlite") as site:
        site.data_dir = work / "sqlite"
        write("sqlite.json", fill(site))
        shutil.copy(site.data_dir / "foldin.db", folder)
    with Postgres() as postgres, Site(work, postgres.new_database()) as site:
        write("postgres.json", fill(site))
        dump = [postgres.binaries / "pg_dump", "--no-owner", "--file", folder / "postgres.sql", site.database_url]
        subprocess.run(dump, check=True)
    recommender = Recommender.fit(*zip(*planted_ratings(), strict=True))
    recommender.save(folder / "library")
    write("library.json", library_answers(recommender))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as recorded, tempfile.TemporaryDirectory() as scratch:
        record(Path(recorded), Path(scratch))
        print(shutil.make_archive(Path(__file__).with_name(version("foldin")), "xztar", recorded))
