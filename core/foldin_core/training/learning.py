"""Learning the scorer from lessons: a softmax over each lesson's candidates should find its answers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foldin_core.arrays import NO_ROWS, Floats, Mask, Rows
from foldin_core.kernels.features import HIDDEN
from foldin_core.model import Model
from foldin_core.progress import Progress, part_of
from foldin_core.ranking.scorer import Scorer
from foldin_core.signals.signal import Candidates
from foldin_core.training.replay import Question

_FEWEST_LESSONS = 150
_KEPT, _KEPT_ANSWERS = 64, 16
_STEPS, _BATCH = 2000, 64
_RATE, _DECAY, _LEVELLING = 0.01, 0.4, 0.005
_LEAST_REPEATS = 0.02
_NEWCOMER_ITEMS, _CUT_SHORT = 10, 0.15


class _Lesson(NamedTuple):
    """A sample of a question's candidates."""

    features: Floats
    targets: Floats
    offsets: Floats
    """The logarithm of how many candidates each stands for."""
    weight: float


def learn_scorer(model: Model, questions: Sequence[Question], seed: int, progress: Progress) -> Scorer | None:
    """None if too few of the questions have an answer among their candidates."""
    random, lessons = np.random.default_rng(seed), list[_Lesson]()
    repeats = sum(np.isin(each.answers, each.history.items).mean() for each in questions[:1000])
    with_repeats = repeats > _LEAST_REPEATS * len(questions[:1000])
    share_cut = _CUT_SHORT if model.pipeline.follows_order else 1
    for done, question in enumerate(questions):
        had = question.history.items
        asked = [(question, NO_ROWS if with_repeats else had)]
        if len(had) > _NEWCOMER_ITEMS and random.random() < share_cut:
            asked.append((_cut_short(question, random), had))
        lessons += filter(None, (_lesson(model, *each, random) for each in asked))
        if done % 200 == 0:
            progress(0.8 * done / len(questions))
    if len(lessons) < _FEWEST_LESSONS:
        return None
    features, targets, offsets, weights = map(np.array, zip(*lessons, strict=True))
    del lessons
    limits = np.array((features.min(axis=(0, 1)), features.max(axis=(0, 1))))
    means, spreads = (each(features[:2000], (0, 1), np.float64).astype(np.float32) for each in (np.mean, np.std))
    scales = (limits[1] > limits[0]) / (spreads + np.float32(0.01))
    features -= means
    features *= scales
    # The fewer the users, the more their lessons repeat each other, and the less a hidden layer can be trusted.
    decay = _DECAY * (1 + 700 / max(len({each.user for each in questions}), 20))
    first, biases, last, linear = _descend(
        features, targets, offsets, weights, decay, random, part_of(progress, 0.8, 1)
    )

    # The level makes a typical lesson's scores add up to 1.
    logits = np.maximum(features[:2000] @ first + biases, 0) @ last + features[:2000] @ linear + offsets[:2000]
    level = np.median(np.logaddexp.reduce(logits, axis=1))
    first, linear = first * scales[:, None], linear * scales
    layers = np.vstack((first, biases - means @ first)), np.hstack((last, linear, -level - means @ linear))
    return Scorer(model.pipeline.features, limits, layers[0], layers[1], model.pipeline.follows_order)


def _cut_short(question: Question, random: np.random.Generator) -> Question:
    """The question for a newcomer with only the latest few items. Many sites' data has hardly any newcomers."""
    history = question.history
    latest = np.lexsort((random.random(len(history.items)), history.times))[-int(_NEWCOMER_ITEMS ** random.random()) :]
    return question._replace(history=history.take(latest), weight=question.weight * 0.5)


def _lesson(model: Model, question: Question, exclude: Rows, random: np.random.Generator) -> _Lesson | None:
    pipeline, profile = model.pipeline, model.fold_in(question.history)
    if profile.latest < 0:
        return None
    context, query = pipeline.read(profile, question.at)
    with Candidates(model.n_rows, None, exclude) as candidates:
        pipeline.retrieve(context, query, candidates, None, exclude)
        places = candidates.places[question.answers]
        right = places[places > 0] - 1
        if not 0 < len(right) < len(candidates.rows):
            return None
        features = pipeline.describe(context, candidates)
    is_wrong: Mask = np.ones(features.shape[1], np.bool_)
    is_wrong[right] = False
    wrong, answers = np.flatnonzero(is_wrong), min(len(right), _KEPT_ANSWERS)
    kept = np.append(random.permutation(right)[:answers], np.resize(random.permutation(wrong), _KEPT - answers))
    sizes = answers, _KEPT - answers
    targets = np.repeat(np.array((1 / answers, 0), np.float32), sizes)
    offsets = np.repeat(np.log((len(right) / sizes[0], len(wrong) / sizes[1]), dtype=np.float32), sizes)
    weight = question.weight * len(right) / len(question.answers)
    return _Lesson(features.T[kept], targets, offsets, weight)


def _descend(
    features: Floats,
    targets: Floats,
    offsets: Floats,
    weights: Floats,
    decay: float,
    random: np.random.Generator,
    progress: Progress,
) -> list[Floats]:
    """AdamW. Gives the first layer, its biases, the last layer and the linear term."""
    size = features.shape[2]
    first = random.standard_normal((size, HIDDEN), np.float32) / np.float32(size**0.5)
    parts = [first, *(np.zeros(length, np.float32) for length in (HIDDEN, HIDDEN, size))]
    _, biases, last, linear = parts
    means, squares = ([np.zeros_like(part) for part in parts] for _ in range(2))
    steps = min(_STEPS, len(features))
    for step, batch in enumerate(random.choice(len(features), (steps, _BATCH), p=weights / weights.sum()), 1):
        inputs = features[batch].reshape(-1, size)
        hidden = np.maximum(inputs @ first + biases, 0)
        logits = (hidden @ last + inputs @ linear).reshape(_BATCH, _KEPT) + offsets[batch]
        odds = np.exp(logits - (peaks := logits.max(axis=1, keepdims=True)))
        totals = odds.sum(axis=1, keepdims=True)
        # A softmax does not care how high a lesson's logits lie, so unless they are held together they drift apart.
        drift = (levels := peaks + np.log(totals)) - levels.mean()
        errors = (odds / totals * (1 + _LEVELLING * drift) - targets[batch]).ravel() / _BATCH
        active = np.sign(hidden)
        gradients = (inputs.T * errors) @ active * last, errors @ active * last, errors @ hidden, errors @ inputs
        rate = _RATE * min(1, 2 * (1 - step / steps) + 0.02)
        for part, gradient, mean, square in zip(parts, gradients, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            part *= 1 - rate * decay * (part is first or part is last)
            part -= rate * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
        if step % 100 == 0:
            progress(step / steps)
    return parts
