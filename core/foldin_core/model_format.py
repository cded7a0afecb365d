"""A model as a flat folder of ``.npy`` files and a JSON manifest. Loading maps the files, so processes share them."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldin_core.data.sparse_rows import SparseRows
from foldin_core.errors import ModelFormatError
from foldin_core.model import Model
from foldin_core.ranking.item_set import KINDS, ItemSet
from foldin_core.ranking.top_n import Shelf, Vectors
from foldin_core.ratings.model import RatingModel
from foldin_core.signals.reach import Factors, Reach
from foldin_core.signals.trend import Trend
from foldin_core.tuning import Tuning

FORMAT_VERSION = 1
_MANIFEST = "manifest.json"
_Parts = dict[str, dict[str, Any]]


def save_model(model: Model, folder: Path) -> None:
    """Write the trained model, without its new items. The manifest goes last, so a cut-off save does not load."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MANIFEST).unlink(missing_ok=True)
    values: _Parts = {}
    arrays: _Parts = {}
    for part, members in _take_apart(model).items():
        values[part] = {name: member for name, member in members.items() if not isinstance(member, np.ndarray)}
        arrays[part] = {name: _layout(member) for name, member in members.items() if name not in values[part]}
        for name in arrays[part]:
            path = folder / f"{part}.{name}.npy"
            # Writing over a file would change it under every model that has it mapped.
            path.unlink(missing_ok=True)
            np.save(path, members[name], allow_pickle=False)
    manifest = {"format": FORMAT_VERSION, "report": model.report, "values": values, "arrays": arrays}
    (folder / _MANIFEST).write_text(json.dumps(manifest, allow_nan=False))


def load_model(folder: Path) -> Model:
    """Raises `ModelFormatError` if a file is missing or cut short, or the format is another one."""
    try:
        manifest = json.loads((folder / _MANIFEST).read_text())
        if manifest["format"] != FORMAT_VERSION:
            raise ModelFormatError(
                f"The model in {folder} has format {manifest['format']}, but this release reads {FORMAT_VERSION}."
            )
        parts: _Parts = manifest["values"]
        for part, layouts in manifest["arrays"].items():
            for name, layout in layouts.items():
                parts[part][name] = np.asarray(np.load(folder / f"{part}.{name}.npy", mmap_mode="c"))
                if _layout(parts[part][name]) != layout:
                    raise ValueError(f"{part}.{name}.npy is not the array that the manifest lists")
        return _put_together(parts, manifest["report"])
    except (OSError, EOFError, ValueError, KeyError, TypeError) as error:
        raise ModelFormatError(f"The model in {folder} is incomplete or damaged: {error}") from error


def _layout(array: NDArray[Any]) -> list[Any]:
    return [array.dtype.name, *array.shape]


def _take_apart(model: Model) -> _Parts:
    reach, items = model.reach, model.trained
    parts = {
        "factors": reach.factors._asdict(),
        "links": reach.links._asdict(),
        "reach": {"typical_strength": reach.typical_strength, "timed": reach.timed},
        "items": {"counts": items.counts, "recent": items.recent},
        "codes": {"norms": items.vectors.norms, "codes": items.vectors.codes, "steps": items.vectors.steps},
        "trend": items.trend._asdict(),
        "tuning": items.tuning.to_json(),
    }
    if model.rating:
        arrays, scalars = model.rating.to_arrays()
        parts["rating"] = arrays | scalars
    return parts | {f"shelf-{kind}": items.section(kind).shelf._asdict() for kind in KINDS}


def _put_together(parts: _Parts, report: dict[str, Any]) -> Model:
    rating = RatingModel(**parts["rating"]) if "rating" in parts else None
    factors = Factors(**parts["factors"])
    items = ItemSet(
        first_row=0,
        vectors=Vectors(factors.vectors, **parts["codes"]),
        rating_vectors=rating.item_vectors if rating else np.empty((len(factors.vectors), 0), np.float32),
        trend=Trend(**parts["trend"]),
        tuning=Tuning.from_json(parts["tuning"]),
        shelves={kind: Shelf(**parts[f"shelf-{kind}"]) for kind in KINDS},
        **parts["items"],
    )
    return Model(rating, Reach(factors, SparseRows(**parts["links"]), **parts["reach"]), items, report)
