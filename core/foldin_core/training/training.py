"""From interactions to a model: a trial on a holdout, where the scorer is learned, and then a fit to everything."""

from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from foldin_core.data.blocks import Histories, shards
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.data.threads import available_cores, thread_pool
from foldin_core.errors import TrainingError
from foldin_core.model import Model
from foldin_core.progress import Progress, part_of, unwatched
from foldin_core.ranking.scorer import Scorer
from foldin_core.settings import TrainingSettings
from foldin_core.signals.baskets import Baskets, Orders
from foldin_core.signals.content import Content, content_vectors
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
    terms: SparseRows | None = None,
    orders: Orders | None = None,
    previous: Model | None = None,
    tune: bool | None = None,
    threads: int | None = None,
    progress: Progress = unwatched,
) -> Model:
    """The same data, settings and previous scorer give the same model, on any number of threads or workers.

    ``terms`` are the `item_terms` of the items' records, by row.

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
    content = content_vectors(terms) if terms else None
    if content and not len(content.columns):
        content = None
    scorer = previous.scorer if previous else None
    learned_on = previous.report["tuning"]["pairs"] if previous and scorer else 0
    if tune is None:
        tune = (
            not previous or len(data) >= _GROWTH_TO_LEARN_AGAIN * learned_on or _kind_differs(data, content, previous)
        )

    with thread_pool(threads) as pool:
        fitter = _Fitter(data, content, settings, pool)
        split = hold_out(data, settings.seed, _LESSONS * tune + _QUESTIONS_FOR_FIGURES, to_learn=tune)
        if tune or (threads or available_cores()) == 1:
            trial = _try_out(fitter, split, scorer, tune, part_of(progress, 0, 0.6))
            model = fitter.fit(trial.scorer, part_of(progress, 0.6, 1))
        else:  # the fit need not wait for a scorer, and each of the two leaves cores idle at times
            with ThreadPoolExecutor(1) as beside:
                trying = beside.submit(_try_out, fitter, split, scorer, tune, unwatched)
                model, trial = fitter.fit(scorer, progress), trying.result()
        if orders:
            model = replace(model, baskets=Baskets.fit(orders, data.n_items, Clock.of(data), content, pool))
    if not np.isfinite(model.trained.vectors.norms).all() or not np.isfinite(model.reach.links.values).all():
        raise TrainingError("Training gave item vectors that are not finite.")
    tuned = bool(tune and model.scorer)
    tuning = {"scorer": "learned" if model.scorer else "base", "pairs": len(data) if tuned else learned_on}
    report = {"settings": asdict(settings), "tuning": tuning, "tuned": tuned}
    return replace(model, report=model.report | report | {"holdout": trial.holdout, "rejection": trial.rejection})


def _kind_differs(data: Histories, content: SparseRows | None, model: Model) -> bool:
    """Whether the data has gained or lost its times, its ratings or its content, or most of that has changed."""
    rated = any(not np.isnan(shard.ratings).all() for shard in shards(data))
    terms = len(content.columns) if content else 0
    terms_before = len(known.vectors.columns) if isinstance(known := model.signals.get("content"), Content) else 0
    same_content = terms_before / 2 <= terms <= terms_before * 2
    return not same_content or (Clock.of(data).runs, rated) != (model.reach.timed, model.rating is not None)


class _Fitter(NamedTuple):
    data: Histories
    content: SparseRows | None
    settings: TrainingSettings
    pool: Executor

    def fit(self, scorer: Scorer | None, progress: Progress) -> Model:
        if scorer is None:
            return fit_base(*self, progress)
        return self.with_signals(scorer.follows_order, progress).with_scorer(scorer)

    def with_signals(self, follow_order: bool, progress: Progress) -> Model:
        model, (data, content, settings, pool) = fit_base(*self, part_of(progress, 0, 0.5)), self
        signals = fit_signals(data, content, follow_order, settings.seed, pool, part_of(progress, 0.5, 1))
        return replace(model, signals=signals)


def _try_out(whole: _Fitter, split: Split | None, scorer: Scorer | None, tune: bool, progress: Progress) -> _Trial:
    data, content, *_ = whole
    if split is None:
        return _Trial(None if tune else scorer)
    fitter = whole._replace(data=split.training, content=content and content.take(split.items))
    if tune:
        model, split = _learn(fitter, split, Clock.of(data).runs, part_of(progress, 0, 0.95))
        scorer = model.scorer
    else:
        model = fitter.fit(scorer, progress)
    asked = slice(_QUESTIONS_FOR_FIGURES)
    return _Trial(scorer, *judge(model, split._replace(later=split.later[asked], next=unseen(split.next[asked]))))


def _learn(fitter: _Fitter, split: Split, timed: bool, progress: Progress) -> tuple[Model, Split]:
    """The trial model, with a scorer unless the base score beats it, and the split without the lessons' questions."""
    if timed and not split.next:  # a scorer learned without the times would ignore the trends
        return fitter.fit(None, progress), split
    model = fitter.with_signals(timed, part_of(progress, 0, 0.45))
    questions = split.next or split.later
    spared = min(len(questions) // 5, _QUESTIONS_FOR_FIGURES)
    scorer = learn_scorer(model, questions[spared:], fitter.settings.seed, part_of(progress, 0.45, 1))
    if scorer is None:
        return model, split
    learned, test = model.with_scorer(scorer), unseen(questions[:spared])
    split = split._replace(next=test) if split.next else split._replace(later=test)
    # On few questions the base score often wins by luck, and losing a good scorer costs more than keeping a poor one.
    is_worse = lead(ask(lister(model), test).ndcg, ask(lister(learned), test).ndcg) > 1
    return model if is_worse else learned, split
