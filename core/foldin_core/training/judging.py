"""A trial model's figures on its holdout, and the gate."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from foldin_core.arrays import Doubles, Rows
from foldin_core.model import Model, Strategy
from foldin_core.training.holdout import Split, shuffled
from foldin_core.training.metrics import LIST_LENGTH, Marks, lead, mark, rmse
from foldin_core.training.replay import Question

Lister = Callable[[Question], Rows]

_USERS_FOR_RATINGS = 1000
_FEWEST_TO_REJECT = 200


def lister(model: Model, strategy: Strategy = "best") -> Lister:
    def list_for(question: Question) -> Rows:
        history = question.history if strategy in ("best", "rating") else question.history.take(slice(0))
        options: dict[str, Any] = {"at": question.at, "strategy": strategy, "exclude": question.history.items}
        return model.rank(model.fold_in(history), LIST_LENGTH, **options)[0]

    return list_for


def unseen(questions: Sequence[Question]) -> list[Question]:
    """Without the answers that are repeats, which a list leaves out by default."""
    kept = (each._replace(answers=each.answers[~np.isin(each.answers, each.history.items)]) for each in questions)
    return [each for each in kept if len(each.answers)]


def ask(list_for: Lister, questions: Sequence[Question]) -> Marks:
    return mark(map(list_for, questions), (question.answers for question in questions))


def judge(model: Model, split: Split) -> tuple[dict[str, Any], str | None]:
    """The holdout figures beside the baselines, and why the gate refuses the model, if it does."""
    figures: dict[str, Any] = {"split": split.kind, "users": len(split.later), "next_questions": len(split.next)}
    faults: list[str] = []
    leads = figures["leads"] = {}
    for prefix, questions in (("", split.later), ("next_", split.next)):
        names = [prefix + name for name in ("ndcg", "popular_ndcg", "coverage")]
        if not questions:
            figures |= dict.fromkeys(names)
            continue
        ours, popular = ask(lister(model), questions), ask(lister(model, "popular"), questions)
        values = float(ours.ndcg.mean()), float(popular.ndcg.mean()), ours.items / model.report["sizes"]["items"]
        figures |= zip(names, values, strict=True)
        leads[f"{prefix}ndcg"] = lead(ours.ndcg, popular.ndcg)
        if _clearly_above(popular.ndcg, ours.ndcg) and values[0] < 0.9 * values[1]:
            faults[:] = [f"its lists score NDCG@10 {values[0]:.4f} against {values[1]:.4f} for popularity"]
    figures |= {"ratings": 0, "rmse": None, "mean_rmse": None}
    if model.rating and len(pairs := _predictions(model, split)):
        predicted, actual = pairs.T
        mean = np.full_like(actual, model.rating.mean)
        error, mean_error = rmse(predicted, actual), rmse(mean, actual)
        figures |= {"ratings": len(actual), "rmse": error, "mean_rmse": mean_error}
        leads["rmse"] = lead((mean - actual) ** 2, (predicted - actual) ** 2)
        if error > 1.05 * mean_error and _clearly_above((predicted - actual) ** 2, (mean - actual) ** 2):
            faults.append(f"its predictions have RMSE {error:.4f} against {mean_error:.4f} for the mean rating")
    return figures, f"On held-out feedback, {' and '.join(faults)}." if faults else None


def _predictions(model: Model, split: Split) -> Doubles:
    """Predicted and actual held-out ratings, for users chosen without regard to whether they liked anything."""
    assert model.rating
    held, pairs = split.held.select(~np.isnan(split.held.ratings)), [np.empty((0, 2))]
    for user in shuffled(np.flatnonzero(np.diff(held.offsets)))[:_USERS_FOR_RATINGS].tolist():
        profile, history = model.rating.fold_in(split.training.history(user)), held.history(user)
        pairs.append(np.column_stack((model.rating.predict(profile, history.items).rating, history.ratings)))
    return np.concatenate(pairs)


def _clearly_above(values: Doubles, others: Doubles) -> bool:
    return len(values) >= _FEWEST_TO_REJECT and lead(values, others) > 3
