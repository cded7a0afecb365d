"""Saving, loading and warming up."""

import json
import subprocess
import sys

import numpy as np
import pytest

from foldin_core.errors import ModelFormatError
from foldin_core.model_format import load_model, save_model
from tests.core.ranking_data import listed, planted, planted_model, shop, shop_model

USE_AFTER_WARM_UP = """
import gc, sys, numpy as np
from pathlib import Path
from foldin_core.model_format import load_model
from foldin_core.warm_up import warm_up
warm_up()
from tests.core.ranking_data import listed, planted, with_copies

def compiled():
    kernels = [each for each in gc.get_objects() if type(each).__name__ == "CPUDispatcher"]
    return {(each.__name__, str(signature)) for each in kernels for signature in each.signatures}

before = compiled()
model = with_copies(load_model(Path(sys.argv[1])), planted(), [6])
profile = model.fold_in(planted().history(0))
for strategy in ("best", "rating", "trending", "popular"):
    model.explain(profile, *model.recommend(profile, 500, strategy=strategy, diversity=0.5)[:2], strategy=strategy)
model.recommend(model.fold_in(profile.history, profile.history.items[:1]), 5, allowed=np.ones(model.n_rows, bool))
model.predict(profile, model.similar_items(3, 5)[0])
assert before and compiled() == before, compiled() - before
"""


@pytest.mark.parametrize("rated", [True, False])
def test_a_loaded_model_gives_the_same_answers(tmp_path, rated):
    model, own = shop_model(rated), shop(rated).history(2)
    save_model(model, tmp_path)
    (tmp_path / "notes.txt").write_text("Other files are ignored.")
    loaded = load_model(tmp_path)
    assert loaded.report == model.report
    for strategy in ("best", "trending", "popular", *["rating"] * rated):
        ours, theirs = (each.recommend(each.fold_in(own), 20, strategy=strategy) for each in (loaded, model))
        np.testing.assert_equal(ours, theirs)
    np.testing.assert_equal(loaded.similar_items(4, 20), model.similar_items(4, 20))


def test_saving_over_a_folder_leaves_a_model_loaded_from_it_intact(tmp_path):
    save_model(planted_model(), tmp_path)
    loaded, own = load_model(tmp_path), planted().history(2)
    save_model(planted_model(rated=False, trending=True), tmp_path)
    assert listed(loaded, own) == listed(planted_model(), own)
    assert load_model(tmp_path).rating is None


@pytest.mark.parametrize("name", ["manifest.json", "factors.vectors.npy"])
@pytest.mark.parametrize("damage", ["missing", "empty", "cut short", "another array"])
def test_a_damaged_model_is_refused(tmp_path, name, damage):
    save_model(planted_model(), tmp_path)
    path = tmp_path / name
    contents = {
        "empty": b"",
        "cut short": path.read_bytes()[:-9],
        "another array": (tmp_path / "items.counts.npy").read_bytes(),
    }
    path.unlink()
    if damage in contents:
        path.write_bytes(contents[damage])
    with pytest.raises(ModelFormatError, match="damaged"):
        load_model(tmp_path)


@pytest.mark.parametrize("listed_in_the_manifest", [True, False])
def test_derived_parts_are_rebuilt_and_unknown_ones_skipped(tmp_path, listed_in_the_manifest):
    model, own = planted_model(True, True), planted(True, True).history(2)
    save_model(model, tmp_path)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    for file in [*tmp_path.glob("shelf-*"), *tmp_path.glob("codes.*")]:
        file.unlink()
        for parts in () if listed_in_the_manifest else (manifest["values"], manifest["arrays"]):
            parts.pop(file.name.partition(".")[0], None)
    manifest["values"]["later"], manifest["arrays"]["later"] = {"power": 2}, {"table": ["float32", 240]}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    loaded = load_model(tmp_path)
    for strategy in ("best", "rating", "trending", "popular"):
        ours, theirs = (each.recommend(each.fold_in(own), 20, strategy=strategy) for each in (loaded, model))
        np.testing.assert_equal(ours, theirs)
    np.testing.assert_equal(loaded.similar_items(4, 20), model.similar_items(4, 20))


def test_a_model_from_a_newer_release_is_refused(tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(ModelFormatError, match="format 99"):
        load_model(tmp_path)


def test_nothing_is_left_to_compile_after_the_warm_up(tmp_path, request):
    save_model(shop_model(rated=True), tmp_path)
    subprocess.run([sys.executable, "-c", USE_AFTER_WARM_UP, tmp_path], check=True, cwd=request.config.rootpath)
