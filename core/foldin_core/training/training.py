"""From interactions to a model: a trial on a holdout, a search if one is due, and then a fit to everything."""

from concurrent.futures import Executor
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from foldin_core.data.blocks import Histories, shards
from foldin_core.data.threads import thread_pool
from foldin_core.errors import TrainingError
from foldin_core.model import Model
from foldin_core.progress import Progress, part_of, unwatched
from foldin_core.settings import TrainingSettings
from foldin_core.training.fitting import Fitter
from foldin_core.training.holdout import Trial, hold_out
from foldin_core.training.tuner import FEWEST_USERS, find_tuning
from foldin_core.tuning import Tuning

_DEFAULT_SETTINGS = TrainingSettings()
_GROWTH_FOR_A_SEARCH = 1.25


def train(
    interactions: Histories,
    settings: TrainingSettings = _DEFAULT_SETTINGS,
    *,
    tuning: Tuning | None = None,
    tune: bool | None = None,
    threads: int | None = None,
    progress: Progress = unwatched,
) -> Model:
    """The same data, settings and tuning give the same model, on any number of threads or workers.

    ``tuning`` is the previous model's. By default a search replaces it if there is none, or if the data has grown by a
    quarter since it was chosen; ``tune`` forces or forbids that. Data too small to tell settings apart is never
    searched. The model's ``report`` holds its holdout figures and, under ``rejection``, why it should not be used.

    Raises `TrainingError` if there is no feedback or the result is not finite.
    """
    settings = settings.resolved()
    data = interactions.usable()
    if not len(data):
        raise TrainingError("There are no ratings or events to train on.")
    if any(not np.isfinite(shard.strengths).all() or np.isinf(shard.ratings).any() for shard in shards(data)):
        raise TrainingError("The ratings and the strengths of events must be finite.")
    tuning = tuning or Tuning()
    if tune is None:
        tune = len(data) >= _GROWTH_FOR_A_SEARCH * tuning.pairs

    trial_end = 0.7 if tune else 0.3
    with thread_pool(threads) as pool:
        tuning, findings = _try_out(data, settings, tuning, tune, pool, part_of(progress, 0, trial_end))
        fit_progress = part_of(progress, trial_end, 1)
        fitter = Fitter(data, settings, pool, part_of(fit_progress, 0, 0.5))
        model = fitter.model(tuning, part_of(fit_progress, 0.5, 1))
    if not np.isfinite(model.trained.vectors.norms).all() or not np.isfinite(model.reach.links.values).all():
        raise TrainingError("Training gave item vectors that are not finite.")
    sizes = {
        "users": int(np.count_nonzero(np.diff(data.offsets))),
        "items": int(np.count_nonzero(model.trained.counts)),
        "pairs": len(data),
        "ratings": fitter.n_ratings,
    }
    report = {"settings": asdict(settings), "tuning": tuning.to_json(), "sizes": sizes, "loss_curve": fitter.loss_curve}
    return replace(model, report=report | findings)


def _try_out(
    data: Histories, settings: TrainingSettings, tuning: Tuning, tune: bool, pool: Executor, progress: Progress
) -> tuple[Tuning, dict[str, Any]]:
    """The tuning to use, and the report's entries on the holdout."""
    split = hold_out(data, settings.seed)
    if split is None:
        return tuning, {"tuned": False, "holdout": None, "rejection": None}
    tune = tune and len(split.users) >= FEWEST_USERS
    fitted = 0.1 if tune else 0.5
    trial = Trial(split, settings, pool, part_of(progress, 0, fitted))
    if tune:
        tuning, fitted = replace(find_tuning(trial, part_of(progress, fitted, 0.9)), pairs=len(data)), 0.9
    figures, rejection = trial.judge(trial.fitter.model(tuning, part_of(progress, fitted, 1)))
    return tuning, {"tuned": tune, "holdout": figures, "rejection": rejection}
