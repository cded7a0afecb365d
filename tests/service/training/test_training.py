import math
import random
import time

from tests.support.site import eventually
from tests.support.tastes import plant, planted_csv

SLOW = {"algorithm": "als", "factors": 512, "epochs": 10_000}


def start_slow_job(server):
    response = server.http.post("/v1/admin/retrain", json=SLOW)
    assert response.status_code == 202
    job_id = response.json()["id"]
    eventually(lambda: server.job(job_id)["progress"] > 0)
    return job_id


def versions(server):
    return {found["version"]: found for found in server.get("/v1/admin/models")["items"]}


def test_an_empty_service_answers_and_trains_its_first_model_by_itself(sqlite_site):
    server = sqlite_site.serve(retrain_interval=None)
    answer = server.get("/v1/users/u/recommendations")
    assert answer | {"list_id": ""} == {
        "items": [],
        "strategy": "best",
        "model_version": None,
        "list_id": "",
        "next": None,
    }
    assert server.prediction("u", "i") | {"low": 0} == {
        "user_id": "u",
        "item_id": "i",
        "rating": 2.5,
        "low": 0,
        "high": 5,
        "basis": "global_average",
    }
    for strategy in ("rating", "user_cf", "item_cf", "popular", "trending"):
        assert server.top("u", strategy=strategy, explain=True, diversity=1) == []
    assert server.get("/v1/items/i/similar")["items"] == server.get("/v1/users/u/similar")["users"] == []
    assert server.http.get("/v1/items/i/vector").json()["code"] == "no_model"

    server.rate("u", {"i": 4})
    assert server.recommendations("other") == [{"item_id": "i", "score": 1, "predicted_rating": 4, "source": "popular"}]
    eventually(lambda: server.stats()["model_version"] == 1)
    assert server.get("/v1/admin/jobs")["items"][0]["scheduled"]
    assert server.top("other") == ["i"]
    assert all(math.isfinite(server.prediction(u, i)["rating"]) for u in ("u", "other") for i in ("i", "j"))


def test_failures_say_why_and_leave_the_active_model(sqlite_site):
    server = sqlite_site.serve()
    assert "no feedback" in server.post("/v1/admin/retrain", wait=True)["error"]
    before = plant(server).recommendations("fan-a0", strategy="rating")
    job = server.post("/v1/admin/retrain", {"algorithm": "sgd", "learning_rate": 1000}, wait=True)
    assert (job["status"], job["model_version"], "learning" in job["error"]) == ("failed", None, True)
    assert server.recommendations("fan-a0", strategy="rating") == before
    response = server.http.post("/v1/admin/retrain", json={"algorithm": "bayes", "learning_rate": 0.1})
    assert (response.status_code, "learning_rate" in response.json()["detail"]) == (422, True)


def test_the_gate_holds_back_a_bad_model_unless_forced(sqlite_site):
    server = sqlite_site.serve()
    noise = random.Random(0)
    rows = [f"u{user},i{item},{noise.randint(1, 5)}\n" for user in range(400) for item in range(user % 7, 100, 3)]
    server.upload("ratings", "user,item,rating\n" + "".join(rows))
    bad = {"algorithm": "sgd", "learning_rate": 0.3, "epochs": 1}
    job = server.post("/v1/admin/retrain", bad, wait=True)
    assert (job["status"], "not activated" in job["error"], server.stats()["model_version"]) == ("failed", True, None)
    holdout = versions(server)[job["model_version"]]["holdout"]
    assert holdout["rmse"] > holdout["mean_rmse"]
    assert server.retrain(**bad, force=True)["model_version"] == server.stats()["model_version"]
    assert list(versions(server)) == [2]  # refused versions do not use up the places for rollback


def test_only_a_new_model_resets_the_count_of_changes_and_the_schedule_tries_again(sqlite_site):
    server = plant(sqlite_site.serve())
    server.rate("late", {f"a{item}": 5 for item in range(7)})
    server.delete(f"/v1/admin/jobs/{start_slow_job(server)}")
    assert server.post("/v1/admin/retrain", {"algorithm": "sgd", "learning_rate": 1e6}, wait=True)["status"] == "failed"
    assert server.stats()["changes_since_training"] == 7
    server.stop()

    # After a second failure in a row the pause is 20 s.
    sqlite_site.sql(f"UPDATE jobs SET finished_at = {int((time.time() - 15) * 1e6)} WHERE id = 3")
    server = sqlite_site.serve(retrain_interval=0.1)
    eventually(lambda: server.stats()["model_version"] == 2)
    assert sqlite_site.sql("SELECT max(created_at) - max(finished_at * (id = 3)) >= 20e6 FROM jobs") == [(True,)]
    assert server.stats()["changes_since_training"] == 0


def test_triggers_share_a_follow_up_and_writes_during_training_count(site):
    server = plant(site.serve())
    running = start_slow_job(server)
    follow_ups = {server.post("/v1/admin/retrain", options)["id"] for options in ({}, {"seed": 5}, {})}
    assert follow_ups == {running + 1}
    assert server.job(running + 1)["status"] == "queued"
    assert server.delete(f"/v1/admin/jobs/{running}")["status"] == "cancelled"

    eventually(lambda: server.job(running + 1)["status"] != "queued")
    written = {}
    for number in range(10**6):
        if server.job(running + 1)["status"] != "running":
            break
        written[f"b{number % 10}"] = 4 + number // 10 % 2
        server.rate("writer", {f"b{number % 10}": written[f"b{number % 10}"]}, timestamp=1e9 + number)
        time.sleep(0.05)
    job = server.job(running + 1)
    assert (job["status"], job["progress"], job["model_version"], server.stats()["model_version"]) == (
        "succeeded",
        1,
        2,
        2,
    )
    assert versions(server)[2]["settings"]["seed"] == 5
    history = server.get("/v1/users/writer/ratings")["items"]
    assert {row["item_id"]: row["rating"] for row in history} == written
    inline = [{name: row[name] for name in ("item_id", "rating", "timestamp")} for row in history]
    assert server.recommendations("writer") == server.post("/v1/recommendations", {"ratings": inline})["items"]
    assert server.http.delete(f"/v1/admin/jobs/{job['id']}").status_code == 409
    assert server.http.get("/v1/admin/jobs/999").status_code == 404


def test_the_schedule_keeps_the_settings_and_a_rollback_stands(postgres_site):
    postgres_site.json("import", "ratings", postgres_site.write("ratings.csv", planted_csv()))
    postgres_site.json("train", "--algorithm", "als", "--factors", 3)
    server = postgres_site.serve(retrain_interval=0.5, keep_models=2)
    first = server.recommendations("fan-a0")
    edited = next(iter(server.ratings("fan-b0")))
    server.rate("fan-b0", {edited: 3})  # the number of rows stays the same
    eventually(lambda: server.stats()["model_version"] == 2)
    assert versions(server)[2]["settings"] == versions(server)[1]["settings"]
    assert len(versions(server)[2]["loss_curve"]) == versions(server)[2]["settings"]["epochs"]

    running = start_slow_job(server)
    assert server.post("/v1/admin/models/1/activate")["pinned"]
    assert server.job(running)["status"] == "cancelled"
    server.rate("fan-b0", {edited: 2})
    time.sleep(3)  # the schedule would have started by now
    assert server.get("/v1/admin/jobs")["items"][0]["id"] == running
    assert (server.stats()["pinned"], server.recommendations("fan-a0")) == (True, first)

    server.retrain()
    assert {number: (found["active"], found["pinned"]) for number, found in versions(server).items()} == {
        3: (True, False),
        2: (False, False),
    }
    assert server.http.post("/v1/admin/models/1/activate").status_code == 404
    eventually(lambda: postgres_site.sql("SELECT count(DISTINCT name) FROM model_chunks") == [(2,)])
    assert len(list((postgres_site.data_dir / "cache" / "model").iterdir())) == 1


def test_the_same_feedback_gives_the_same_lists_in_any_order_of_arrival(sqlite_site, postgres_site):
    header, *rows = planted_csv().splitlines(keepends=True)
    lists = []
    for site, parts in ((sqlite_site, [rows]), (postgres_site, [rows[:600:-1], rows[:601]])):
        files = [site.write(f"part{n}.csv", header + "".join(part)) for n, part in enumerate(parts)]
        site.json("import", "ratings", *files)
        site.json("train")
        site.json("export", "recommendations", "lists.jsonl", "-n", 40)
        lists.append(sorted((site.folder / "lists.jsonl").read_text().splitlines()))
    assert lists[0] == lists[1]
    assert len(lists[0]) == 120 * 28
