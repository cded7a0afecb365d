"""Fitting the successor model: a sampled softmax over the next item, minimised by AdaGrad."""

from collections.abc import Iterator
from concurrent.futures import Executor
from itertools import islice
from typing import NamedTuple

import numpy as np

from foldin_core.arrays import Floats, Mask, Offsets, Rows
from foldin_core.data.sequences import Sequences
from foldin_core.data.sparse_rows import spans
from foldin_core.data.threads import run_tasks
from foldin_core.kernels.sequences import WIDTH, adagrad_rows, decayed_means, decayed_means_gradient
from foldin_core.progress import Progress
from foldin_core.signals.signal import HALF_LIVES

_EPOCHS, _MOST_EXAMPLES = 4, 4_000_000
_BATCH, _BATCHES_AT_ONCE, _RUN = 1024, 2, 64
_FEWEST_NEGATIVES, _MOST_NEGATIVES = 512, 1024
_DROPOUT = 0.3
_KEEPS = (0.5 ** (1 / HALF_LIVES)).astype(np.float32)
_LARGEST_LOGIT = 40


class _Batch(NamedTuple):
    items: Rows
    answers: Rows
    starts: Mask
    """Which items start a run of one user's."""
    seed: int
    done: float
    """The share of all work that came before."""


class _Table:
    def __init__(self, values: Floats, rate: float) -> None:
        self.values, self._rate, self._squares = values, rate, np.full(len(values), 0.01, np.float32)

    def descend(self, rows: Rows, gradients: Floats, pace: float) -> None:
        adagrad_rows(self.values, self._squares, rows, gradients, self._rate * pace)


def learn_successor(
    sequences: Sequences, counts: Offsets, seed: int, pool: Executor, progress: Progress
) -> tuple[Floats, Floats, Floats, Floats]:
    """The inputs, outputs, biases and mix. A fixed number of batches run at once, so threads do not change them."""
    random = np.random.default_rng(seed)
    learner, batches = _Learner(counts, random), _batches(sequences, random)
    while group := list(islice(batches, _BATCHES_AT_ONCE)):
        for steps in run_tasks(pool, learner.gradients, group):
            for table, rows, gradients in steps:
                table.descend(rows, gradients, 1 - 0.9 * group[0].done)
        progress(group[0].done)
    outputs = learner.outputs.values
    return outputs + learner.own.values, outputs, learner.biases.values[:, 0], learner.mix.values


def _batches(sequences: Sequences, random: np.random.Generator) -> Iterator[_Batch]:
    """The items that have a next one, cut into runs at random, with the runs shuffled."""
    users, items, _ = sequences
    places = np.flatnonzero(users[1:] == users[:-1])
    total, done = min(_EPOCHS * len(places), _MOST_EXAMPLES), 0
    while done < total:
        starts = (np.diff(places, prepend=-2) > 1) | (random.random(len(places)) < 1 / _RUN)
        firsts = np.flatnonzero(starts)
        runs = random.permutation(len(firsts))
        order = spans(firsts[runs], np.diff(firsts, append=len(places))[runs])[: total - done]
        for part in np.split(order, range(_BATCH, len(order), _BATCH)):
            own_starts, seed = np.append(True, starts[part[1:]]), int(random.integers(2**63))
            yield _Batch(items[places[part]], items[places[part] + 1], own_starts, seed, done / total)
            done += len(part)


class _Learner:
    """An item's input vector is its output vector plus one of its own, so that rare items learn from both sides."""

    def __init__(self, counts: Offsets, random: np.random.Generator) -> None:
        self._negatives = min(1 + len(counts) // 2, max(len(counts) // 16, _FEWEST_NEGATIVES), _MOST_NEGATIVES)
        chances = np.sqrt(counts + 0.1)
        self._ends = np.cumsum(chances) / chances.sum()
        self._corrections = np.log(chances * (self._negatives / chances.sum())).astype(np.float32)
        self.outputs = _Table(np.float32(0.03) * random.standard_normal((len(counts), WIDTH), np.float32), 1.0)
        self.own = _Table(np.zeros((len(counts), WIDTH), np.float32), 0.5)
        self.biases = _Table(np.log((counts[:, None] + 1) / (counts.sum() + len(counts))).astype(np.float32), 0.1)
        self.mix = _Table(np.tile(np.eye(WIDTH, dtype=np.float32) / 2, (len(_KEEPS), 1)), 0.025)

    def gradients(self, batch: _Batch) -> list[tuple[_Table, Rows, Floats]]:
        items, answers, starts, seed, _ = batch
        random, outputs, biases, mix = np.random.default_rng(seed), self.outputs, self.biases, self.mix
        draws = (np.arange(self._negatives) + random.random()) / self._negatives
        negatives = self._ends[:-1].searchsorted(draws).astype(np.int32)
        dice = random.integers(256, size=(len(items), WIDTH), dtype=np.uint8)
        kept = (dice >= int(256 * _DROPOUT)) * np.float32(1 / (1 - _DROPOUT))
        means, totals = decayed_means((outputs.values[items] + self.own.values[items]) * kept, starts, _KEEPS)
        means = means.reshape(len(items), -1)
        queries, wrong, right = means @ mix.values, outputs.values[negatives], outputs.values[answers]

        odds = queries @ wrong.T
        odds += biases.values[negatives, 0] - self._corrections[negatives]
        np.exp(np.minimum(odds, _LARGEST_LOGIT, out=odds), out=odds)
        right_logits = np.einsum("ij,ij->i", queries, right)[:, None] + biases.values[answers]
        right_odds = np.exp(right_logits.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT))
        shares = 1 / (odds.sum(axis=1, keepdims=True) + right_odds)
        errors = right_odds * shares - 1

        by_query = odds @ wrong * shares + errors * right
        by_mean = (by_query @ mix.values.T).reshape(len(items), len(_KEEPS), WIDTH)
        by_input = decayed_means_gradient(by_mean, totals, starts, _KEEPS) * kept
        return [
            (mix, np.arange(len(mix.values), dtype=np.int32), means.T @ by_query),
            (outputs, negatives, odds.T @ (queries * shares)),
            (outputs, answers, errors * queries),
            (outputs, items, by_input),
            (self.own, items, by_input),
            (biases, negatives, odds.T @ shares),
            (biases, answers, errors),
        ]
