"""A model as a flat folder of ``.npy`` files and a JSON manifest. Loading maps the files, so processes share them.

A model is stored in named parts, each of arrays and JSON values. The format stays the same when a part is added: a
reader skips the parts that it does not know, does without an optional one, and rebuilds a derived one that is missing.
"""

import json
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import asdict, fields
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldin_core.data.sparse_rows import SparseRows
from foldin_core.errors import ModelFormatError
from foldin_core.model import Model
from foldin_core.ranking.item_set import KINDS, ItemSet
from foldin_core.ranking.scorer import Scorer
from foldin_core.ranking.top_n import Bounds, Vectors
from foldin_core.ratings.model import RatingModel
from foldin_core.signals.baskets import Baskets
from foldin_core.signals.factors import Factors
from foldin_core.signals.fitted import FITTED_SIGNALS
from foldin_core.signals.reach import Reach
from foldin_core.signals.trend import Trend
from foldin_core.tuning import Tuning

FORMAT_VERSION = 1
_MANIFEST = "manifest.json"
_OPTIONAL_PARTS = {"rating": RatingModel, "scorer": Scorer, "baskets": Baskets}
"""The fields of `Model` that may be None, and their dataclasses."""
_BOUNDS_PART = "shelf-{}"  # its name in format 1

_Part = dict[str, Any]
_Parts = dict[str, _Part]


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
        return _put_together(partial(_read_part, folder, manifest), manifest["values"].keys(), manifest["report"])
    except (OSError, EOFError, ValueError, KeyError, TypeError) as error:
        raise ModelFormatError(f"The model in {folder} is incomplete or damaged: {error}") from error


def _read_part(folder: Path, manifest: dict[str, Any], part: str) -> _Part:
    members: _Part = dict(manifest["values"][part])
    for name, layout in manifest["arrays"][part].items():
        members[name] = np.asarray(np.load(folder / f"{part}.{name}.npy", mmap_mode="c"))
        if _layout(members[name]) != layout:
            raise ValueError(f"{part}.{name}.npy is not the array that the manifest lists")
    return members


def _layout(array: NDArray[Any]) -> list[Any]:
    return [array.dtype.name, *array.shape]


def _take_apart(model: Model) -> _Parts:
    reach, items = model.reach, model.trained
    parts = {
        "factors": reach.factors._asdict(),
        "links": reach.links._asdict(),
        "reach": {"typical_strength": reach.typical_strength, "timed": reach.timed, "usual_ties": reach.usual_ties},
        "items": {"counts": items.counts, "recent": items.recent},
        "codes": {"norms": items.vectors.norms, "codes": items.vectors.codes, "steps": items.vectors.steps},
        "trend": items.trend._asdict(),
        "tuning": asdict(items.tuning),
    }
    optional = {name: getattr(model, name) for name in _OPTIONAL_PARTS} | dict(model.signals)
    parts |= {name: _members(part) for name, part in optional.items() if part is not None}
    return parts | {_BOUNDS_PART.format(kind): items.index(kind).bounds._asdict() for kind in KINDS}


def _put_together(read: Callable[[str], _Part], stored: Container[str], report: dict[str, Any]) -> Model:
    def derived(name: str) -> _Part | None:
        with suppress(KeyError, FileNotFoundError):
            return read(name)
        return None

    optional: dict[str, Any] = {
        name: _made(kind, read(name)) for name, kind in _OPTIONAL_PARTS.items() if name in stored
    }
    signals = {name: _made(kind, read(name)) for name, kind in FITTED_SIGNALS.items() if name in stored}
    factors, codes, rating = Factors(**read("factors")), derived("codes"), optional.get("rating")
    items = ItemSet(
        first_row=0,
        vectors=Vectors(factors.vectors, **codes) if codes else Vectors.coded(factors.vectors),
        rating_vectors=rating.item_vectors if rating else np.empty((len(factors.vectors), 0), np.float32),
        trend=Trend(**read("trend")),
        tuning=_made(Tuning, read("tuning")),
        bounds={kind: Bounds(**part) for kind in KINDS if (part := derived(_BOUNDS_PART.format(kind)))},
        **read("items"),
    )
    reach = Reach(factors, SparseRows(**read("links")), **read("reach"))
    model = Model(reach, items, rating, signals, baskets=optional.get("baskets"), report=report)
    return model.with_scorer(optional.get("scorer"))


def _members(part: Any) -> _Part:
    """A dataclass's fields, with the arrays of `SparseRows` each by itself."""
    members: _Part = {}
    for field in fields(part):
        value = getattr(part, field.name)
        if isinstance(value, SparseRows):
            members |= {f"{field.name}.{name}": array for name, array in value._asdict().items()}
        else:
            members[field.name] = value
    return members


def _made(kind: Any, members: _Part) -> Any:
    """The reverse of `_members`. Members that the class does not have are skipped."""

    def value(name: str, field_type: object) -> Any:
        is_sparse = field_type is SparseRows
        return SparseRows(*(members[f"{name}.{array}"] for array in SparseRows._fields)) if is_sparse else members[name]

    return kind(*(value(field.name, field.type) for field in fields(kind)))
