"""``foldin import``, run within the test's process."""

import os

import pytest
from click.testing import CliRunner

from foldin.cli import main, terminal
from foldin.settings import load_settings


@pytest.fixture
def load(sqlite_site, monkeypatch):
    monkeypatch.setattr(os, "environ", sqlite_site.environment())
    monkeypatch.setattr(terminal, "configure", load_settings)  # the rest of it would change this process's logging

    def run(kind, content, *options):
        return CliRunner().invoke(main, ["import", kind, str(sqlite_site.write("file.csv", content)), *options])

    return run


def test_skipped_purchases_give_a_status_of_their_own_and_the_rest_is_stored(load, sqlite_site):
    orders = "user,item,type\na,x,buy\na,y,buy\n,z,buy\n"
    assert load("events", orders, "--dry-run").exit_code == 3
    done = load("events", orders)
    assert (done.exit_code, sqlite_site.sql("SELECT count(*) FROM events")) == (3, [(2,)])
    assert "--allow-skipped" in done.stderr
    assert load("events", orders, "--allow-skipped").exit_code == 0


def test_another_bad_row_is_shown_and_is_no_failure(load):
    done = load("events", "user,item,type,value\nu,a,buy,1\nu,b,view,1\nu,c,view,lots\n")
    assert (done.exit_code, "such as 'lots' (line 4)" in done.stdout) == (0, True)


def test_a_refusal_names_flags(load):
    done = load("ratings", "film,stars\nx,4\n")
    assert (done.exit_code, "--user ID" in done.stderr, "?user" in done.stderr) == (1, True, False)


def test_a_dry_run_leaves_no_trace(load, sqlite_site):
    assert "rating scale: 0..10" in load("ratings", "user,item,rating\na,x,9\n", "--dry-run").stdout
    assert sqlite_site.sql("SELECT (SELECT count(*) FROM imported_files), (SELECT count(*) FROM ratings)") == [(0, 0)]
    assert "rating scale: 0..5" in load("ratings", "user,item,rating\na,x,4\n").stdout


@pytest.mark.parametrize("mark", [0, -1])
def test_unrated_rows_can_be_stored_as_views(load, sqlite_site, mark):
    load("ratings", f"user,item,rating\na,x,{mark}\na,y,{mark}\na,z,8\n", "--zeros", "events")
    assert sqlite_site.sql("SELECT (SELECT count(*) FROM ratings), (SELECT count(*) FROM events)") == [(1, 2)]


def test_feedback_that_goes_by_other_ids_than_the_catalogue_is_pointed_out(load):
    def warns(prefix):
        content = "user,item,rating\n" + "".join(f"a,{prefix}{n},4\n" for n in range(30))
        return "the same ids" in load("ratings", content, "--dry-run").stdout

    assert not warns("SKU-")
    load("items", "id,title\nmug-1,Mug\n")
    assert (warns("SKU-"), warns("mug-")) == (True, False)
