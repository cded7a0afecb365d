"""NDCG@10 of foldin's default lists, through the library, against the best peer and against unpersonalised lists."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from benchmarks.datasets import Split, load
from benchmarks.report import Row, main
from foldin_core.arrays import Rows
from foldin_core.data.interactions import History, Interactions
from foldin_core.model import Model, Strategy
from foldin_core.training import train
from foldin_core.training.metrics import mark, relevant_pairs

# The better of irspack's iALS and EASE on these splits, each with the best settings of a small grid on the held-out
# rows. These are recorded figures; this script does not run the peers.
BEST_PEERS: dict[tuple[str, Split], tuple[str, float]] = {
    ("ml-latest-small", "random"): ("EASE", 0.2956),
    ("movietweetings", "random"): ("EASE", 0.1415),
    ("goodbooks", "random"): ("EASE", 0.3217),
    ("online-retail", "random"): ("EASE", 0.2771),
    ("movietweetings", "time"): ("irspack iALS", 0.0598),
    ("online-retail", "time"): ("EASE", 0.0924),
}
TARGETS = {"random": 1.05, "time": 1.5}
_UNIT = "NDCG@10"


def score_lists(
    model: Model,
    training: Interactions,
    held: Interactions,
    strategy: Strategy = "best",
    known: Callable[[History], History] = lambda history: history,
) -> float:
    """Mean NDCG@10 when the model knows this much of each history. Lists always leave the whole history out."""
    relevant, users = relevant_pairs(training, held)
    histories = (training.history(user) for user in users.tolist())
    lists = (model.recommend(model.fold_in(known(h)), 10, strategy=strategy, exclude=h.items).rows for h in histories)
    return mean_ndcg(lists, users, relevant)


def mean_ndcg(lists: Iterable[Rows], users: Rows, relevant: Interactions) -> float:
    return float(mark(lists, (relevant.history(user).items for user in users.tolist())).ndcg.mean())


def last(count: int) -> Callable[[History], History]:
    """Keeps the latest items of a history, choosing at random among equal times."""
    random = np.random.default_rng(0)
    return lambda history: history.take(np.lexsort((random.random(len(history.items)), history.times))[-count:])


def run(data: Path, quick: bool) -> list[Row]:
    rows, random_ratios = [], []
    for (name, split), (peer, theirs) in list(BEST_PEERS.items())[:: 4 if quick else 1]:
        training, held = (part.interactions() for part in load(data, name).split(split))
        model = train(training)
        job, ours = f"{name}, {split} split", score_lists(model, training, held)
        rows.append(Row(job, f"{peer}, tuned", ours, theirs, _UNIT, ours / theirs, TARGETS[split]))
        if split == "random":
            random_ratios.append(ours / theirs)
        # Without times, trending is the popular list.
        strategies: list[Strategy] = ["popular", "trending"] if split == "time" else ["popular"]
        baseline, strategy = max((score_lists(model, training, held, each), each) for each in strategies)
        rows.append(Row(job, strategy, ours, baseline, _UNIT, ours / baseline, 1))
        for count in (1, 3, 10):
            short = score_lists(model, training, held, known=last(count))
            rows.append(Row(f"{job}, history of {count}", strategy, short, baseline, _UNIT, short / baseline, 1))
    mean = float(np.mean(random_ratios))
    return [*rows, Row("Random splits, on average", "the best peer", mean, 1, "ratio", mean, 1.1)]


if __name__ == "__main__":
    main(run, __doc__)
