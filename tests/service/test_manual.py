"""The manual's examples run, and nothing that users can set or call is missing from it."""

import gzip
import json
import re

import click
import openpyxl
import pytest

from foldin.api.openapi import openapi_document
from foldin.cli import main
from foldin.errors import STATUS
from foldin.schemas.list_options import ListOptions
from foldin.settings import Settings
from tests.support.manual import ROOT, answers, examples, run_examples

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
RUN_BY_OTHER_TESTS = {"shop.md", "films-and-books.md", "website.md"}


def page(name):
    return (ROOT / "docs" / name).read_text()


def commands(command=main, name="foldin"):
    if isinstance(command, click.Group):
        return [found for word, child in command.commands.items() for found in commands(child, f"{name} {word}")]
    return [(name, command)]


def test_every_setting_is_documented_and_every_documented_one_exists():
    names = {f"FOLDIN_{name.upper()}" for name in Settings.model_fields}
    assert set(re.findall(r"^\| `(FOLDIN_\w+)`", page("settings.md"), re.MULTILINE)) == names


@pytest.mark.parametrize(("name", "command"), commands(), ids=[name for name, _ in commands()])
def test_every_command_and_option_is_documented(name, command):
    (row,) = (line for line in page("settings.md").splitlines() if line.startswith("|") and f"`{name}" in line)
    options = {option for parameter in command.params for option in parameter.opts if option.startswith("--")}
    assert [option for option in options - {"--json"} if f"`{option}`" not in row] == []


def test_every_route_option_and_error_is_documented():
    routes = [f"{method.upper()} {path}" for path, methods in openapi_document()["paths"].items() for method in methods]
    assert [word for word in (*routes, *ListOptions.model_fields, *STATUS) if f"`{word}`" not in page("api.md")] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
        file = path.parent / target if target else path
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def abridged(answer, like):
    """The answer with only the fields that ``like`` has."""
    if isinstance(like, dict):
        return {name: abridged(answer[name], part) for name, part in like.items()}
    return [abridged(*pair) for pair in zip(answer, like, strict=True)] if isinstance(like, list) else answer


def assert_the_example_works(server, route, schema):
    """The one that /docs fills in. An item that the demo lacks would get no title."""
    schemas = json.loads((ROOT / "docs/openapi.json").read_text())["components"]["schemas"]
    (example,) = schemas[schema.get("anyOf", [schema])[0]["$ref"].rpartition("/")[2]]["examples"]
    server.post(route, example)
    for item_id in re.findall(r'"item_id": "(.*?)"', json.dumps(example)):
        assert server.get(f"/v1/items/{item_id}")["title"], route


def test_the_shell_examples_run(sqlite_site, monkeypatch):
    folder = sqlite_site.folder
    sqlite_site.write("ratings.csv", "userId,movieId,rating\nsomeone,1,4\n")
    (folder / "products.jsonl.gz").write_bytes(gzip.compress(b'{"id": "1", "title": "A film"}\n'))
    orders = openpyxl.Workbook()
    for row in (["CustomerID", "StockCode", "Quantity"], ["someone", "2", 3]):
        orders.active.append(row)
    orders.save(folder / "orders.xlsx")
    monkeypatch.setenv("TMPDIR", str(folder))
    server = sqlite_site.start("demo").wait_until_ready()
    results = server.get("/v1/admin/placements/home/results")
    assert all(variant["users"] > 100 and variant["revenue"] > 0 for variant in results["variants"])
    assert "generated" in server.get("/v1/admin/placements/home")["description"]
    for route, operations in server.get("/openapi.json")["paths"].items():
        body = operations.get("post", {}).get("requestBody", {}).get("content", {}).get("application/json")
        if body and "{" not in route and "retrain" not in route:
            assert_the_example_works(server, route, body["schema"])
    data_dir = str(next(folder.glob("foldin-demo-*")))
    printed = {
        path.name: run_examples(sections, sqlite_site, server.url, FOLDIN_DATA_DIR=data_dir)
        for path in PAGES
        if path.name not in RUN_BY_OTHER_TESTS and (sections := examples(path))
    }

    _, first_list = answers(printed["README.md"]["foldin"])
    shown = json.loads(re.search(r"```json\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1])
    assert abridged(first_list, shown) == shown
    refusal = server.http.post("/v1/recommendations", json={"filter": "stock > 0 AND prise < 5"})
    assert f"```text\n{refusal.json()['detail']}\n```" in page("catalogue.md")
