"""From interactions to a model: a trial on a holdout, where the scorer is learned, and then a fit to everything."""

from concurrent.futures import Executor
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from foldin_core.data.blocks import Histories, shards
from foldin_core.data.threads import thread_pool
from foldin_core.errors import TrainingError
from foldin_core.model import Model
from foldin_core.progress import Progress, part_of, unwatched
from foldin_core.ranking.scorer import Scorer
from foldin_core.settings import TrainingSettings
from foldin_core.signals.trend import Clock
from foldin_core.training.fitting import fit_base, fit_signals
from foldin_core.training.holdout import Split, hold_out
from foldin_core.training.judging import ask, judge, lister, unseen
from foldin_core.training.learning import learn_scorer
from foldin_core.training.metrics import lead

_DEFAULT_SETTINGS = TrainingSettings()
_GROWTH_TO_LEARN_AGAIN = 1.25
_LESSONS, _QUESTIONS_FOR_FIGURES = 20_000, 1000


class _Trial(NamedTuple):
    scorer: Scorer | None
    holdout: dict[str, Any] | None = None
    rejection: str | None = None


def train(
    interactions: Histories,
    settings: TrainingSettings = _DEFAULT_SETTINGS,
    *,
    previous: Model | None = None,
    tune: bool | None = None,
    threads: int | None = None,
    progress: Progress = unwatched,
) -> Model:
    """The same data, settings and previous scorer give the same model, on any number of threads or workers.

    By default the ``previous`` model's scorer is kept until the data has grown by a quarter or changed in kind;
    ``tune`` forces or forbids learning one. The model's ``report`` holds its holdout figures and, under ``rejection``,
    why it should not be used.

    Raises `TrainingError` if there is no feedback or the result is not finite.
    """
    settings = settings.resolved()
    data = interactions.usable()
    if not len(data):
        raise TrainingError("There are no ratings or events to train on.")
    if any(not np.isfinite(shard.strengths).all() or np.isinf(shard.ratings).any() for shard in shards(data)):
        raise TrainingError("The ratings and the strengths of events must be finite.")
    scorer = previous.scorer if previous else None
    learned_on = previous.report["tuning"]["pairs"] if previous and scorer else 0
    if tune is None:
        tune = not previous or len(data) >= _GROWTH_TO_LEARN_AGAIN * learned_on or _kind_differs(data, previous)

    trial_end = 0.65 if tune else 0.3
    with thread_pool(threads) as pool:
        trial = _try_out(data, settings, scorer, tune, pool, part_of(progress, 0, trial_end))
        model = _fit(data, settings, trial.scorer, pool, part_of(progress, trial_end, 1))
    if not np.isfinite(model.trained.vectors.norms).all() or not np.isfinite(model.reach.links.values).all():
        raise TrainingError("Training gave item vectors that are not finite.")
    tuned = bool(tune and model.scorer)
    tuning = {"scorer": "learned" if model.scorer else "base", "pairs": len(data) if tuned else learned_on}
    report = {"settings": asdict(settings), "tuning": tuning, "tuned": tuned}
    return replace(model, report=model.report | report | {"holdout": trial.holdout, "rejection": trial.rejection})


def _kind_differs(data: Histories, model: Model) -> bool:
    """Whether the data has gained or lost its times or its ratings."""
    rated = any(not np.isnan(shard.ratings).all() for shard in shards(data))
    return (Clock.of(data).runs, rated) != (model.reach.timed, model.rating is not None)


def _fit(
    data: Histories, settings: TrainingSettings, scorer: Scorer | None, pool: Executor, progress: Progress
) -> Model:
    if scorer is None:
        return fit_base(data, settings, pool, progress)
    return _with_signals(data, settings, scorer.follows_order, pool, progress).with_scorer(scorer)


def _with_signals(
    data: Histories, settings: TrainingSettings, follow_order: bool, pool: Executor, progress: Progress
) -> Model:
    model = fit_base(data, settings, pool, part_of(progress, 0, 0.5))
    return replace(model, signals=fit_signals(data, follow_order, settings.seed, pool, part_of(progress, 0.5, 1)))


def _try_out(
    data: Histories, settings: TrainingSettings, scorer: Scorer | None, tune: bool, pool: Executor, progress: Progress
) -> _Trial:
    split = hold_out(data, settings.seed, _LESSONS * tune + _QUESTIONS_FOR_FIGURES, to_learn=tune)
    if split is None:
        return _Trial(None if tune else scorer)
    if tune:
        model, split = _learn(split, Clock.of(data).runs, settings, pool, part_of(progress, 0, 0.95))
        scorer = model.scorer
    else:
        model = _fit(split.training, settings, scorer, pool, progress)
    asked = slice(_QUESTIONS_FOR_FIGURES)
    return _Trial(scorer, *judge(model, split._replace(later=split.later[asked], next=unseen(split.next[asked]))))


def _learn(
    split: Split, timed: bool, settings: TrainingSettings, pool: Executor, progress: Progress
) -> tuple[Model, Split]:
    """The trial model, with a scorer unless the base score beats it, and the split without the lessons' questions."""
    if timed and not split.next:  # a scorer learned without the times would ignore the trends
        return fit_base(split.training, settings, pool, progress), split
    model = _with_signals(split.training, settings, timed, pool, part_of(progress, 0, 0.45))
    questions = split.next or split.later
    spared = min(len(questions) // 5, _QUESTIONS_FOR_FIGURES)
    scorer = learn_scorer(model, questions[spared:], settings.seed, part_of(progress, 0.45, 1))
    if scorer is None:
        return model, split
    learned, test = model.with_scorer(scorer), unseen(questions[:spared])
    split = split._replace(next=test) if split.next else split._replace(later=test)
    # On few questions the base score often wins by luck, and losing a good scorer costs more than keeping a poor one.
    is_worse = lead(ask(lister(model), test).ndcg, ask(lister(learned), test).ndcg) > 1
    return model if is_worse else learned, split
