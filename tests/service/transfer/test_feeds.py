import json


def feed(*item_ids):
    return "sku,title\n" + "".join(f"{item_id},{'x' * 3000 if item_id == 'e' else item_id}\n" for item_id in item_ids)


def test_a_sync_hides_what_has_gone_and_brings_back_only_what_it_hid(site):
    def shown():
        return "".join(sorted(server.top("nobody", n=100)))

    server = site.serve()
    server.post("/v1/items", [{"item_id": item_id, "hidden": item_id == "h"} for item_id in "abcdefgh"])
    server.post("/v1/events", {"user_id": "u", "item_id": "z", "type": "view"})
    report = server.upload("items", feed(*"abcdeh"), sync=True)
    assert (report["hidden"], report["skipped"], shown()) == (3, 1, "abcde")  # the row of e is bad, but it has not gone
    server.upload("items", feed("f"))
    server.post("/v1/items", {"item_id": "g", "hidden": True})
    assert shown() == "abcde"
    seq = site.json("import", "items", site.write("feed.csv", feed(*"abcdefgh")), "--sync")["seq"]
    server.stats(after=seq)
    assert shown() == "abcdef"

    refused = server.http.post("/v1/admin/imports/items?sync=true", content=feed("a", "new"))
    assert (refused.status_code, "lacks 5 of the 6" in refused.json()["detail"], shown()) == (422, True, "abcdef")
    assert server.upload("items", feed("a"), sync=True, force=True)["hidden"] == 5
    assert shown() == "a"
    for content in ("sku,sale,price\na,1,2\n", "sku,sale,price\na,,3\na,,\n"):
        server.upload("items", content, sync=True)
    assert server.get("/v1/items/a")["metadata"] == {"price": 3}
    for status, expected in (("draft", ""), ("active", "a")):
        server.upload("items", f"sku,status\na,{status}\nh,active\n")
        assert shown() == expected
    assert server.http.post("/v1/admin/imports/ratings?sync=true", content="a,b,1").status_code == 422


def test_descriptions_and_embeddings_survive_every_export(site):
    server = site.serve()
    records = [
        {"item_id": "a", "description": "=Two\nlines", "embedding": [0.1, -2.5e-7]},
        {"item_id": "b", "title": "B"},
    ]
    server.post("/v1/items", records)
    first = json.loads(server.http.get("/v1/admin/exports/items").content.splitlines()[0])
    assert {name: first[name] for name in records[0]} == records[0]
    for file_format in ("jsonl", "csv", "parquet"):
        content = server.http.get("/v1/admin/exports/items", params={"format": file_format}).content
        assert [server.upload("items", content)[name] for name in ("accepted", "changed")] == [2, 0]
