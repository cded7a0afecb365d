"""Choosing the ranking settings on a holdout, one at a time, and moving only when the gain is more than noise."""

from dataclasses import replace
from typing import Any

import numpy as np

from foldin_core.arrays import Doubles
from foldin_core.data.interactions import History
from foldin_core.data.recent import oldest_first
from foldin_core.progress import Progress
from foldin_core.training.holdout import Trial, standard_errors
from foldin_core.tuning import Tuning

FEWEST_USERS = 100
_MOST_USERS = 3000
_MOST_NEWCOMERS = 1500
_LIST_LENGTH = 20
_MOST_REFITS = 10
_TOLLS = {"prior": 0.02, "trend_prior": 0.02, "newcomer_prior": 0.02, "factor_weight": 0.01}
"""The gain that a step up must bring. A heavier prior makes lists answer less to feedback; heavier factors, slower."""

_LADDERS: dict[str, tuple[float, ...]] = {
    "newcomer_prior": (0.05, 0.15, 0.3, 0.6, 1.2),
    "trend_prior": (0.0, 0.3, 1.0, 3.0),
    "prior": (0.0, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0),
    "trend_power": (0.0, 0.35, 0.7, 1.0, 1.4),
    "trend_half_life": (0.003, 0.01, 0.03, 0.08, 0.2),
    "recency": (0.0, 0.4, 0.75, 0.95),
    "recency_half_life": (1.0, 3.0, 8.0, 25.0),
    "factor_weight": (0.1, 0.3, 1.0, 3.0, 10.0),
    "like_slope": (0.6, 1.2, 2.2, 3.5, 5.0),
    "link_ridge": (3.0, 10.0, 40.0, 200.0, 1500.0),
    "factor_ridge": (0.25, 0.45, 0.7, 1.1, 2.0, 4.0),
    "unobserved": (0.03, 0.1, 0.3, 1.0),
    "event_power": (0.0, 0.5, 1.0),
}
_OF_TIME = ("trend_prior", "trend_power", "trend_half_life", "recency", "recency_half_life")
_OF_FITS = ("factor_ridge", "link_ridge", "unobserved", "event_power")
_ORDER = (
    *("newcomer_prior", *_OF_TIME, "prior", "factor_weight", "like_slope", *_OF_FITS),
    *("factor_weight", "newcomer_prior", "prior", "trend_prior", "trend_power"),
)


class _Panel:
    """Users to score a tuning on. Their fold-ins are redone only when a setting changes them."""

    def __init__(self, trial: Trial, histories: list[History], progress: Progress) -> None:
        self._trial, self._progress = trial, progress
        model = trial.fitter.model(Tuning(), progress)
        self._first = [model.fold_in(history) for history in histories]
        self._reach_profiles = {self._fold_in_key(Tuning()): [profile.reach for profile in self._first]}
        self._scores: dict[Tuning, Doubles] = {}

    def score(self, tuning: Tuning) -> Doubles:
        if tuning not in self._scores:
            model, key = self._trial.fitter.model(tuning, self._progress), self._fold_in_key(tuning)
            if key not in self._reach_profiles:
                self._reach_profiles[key] = [model.reach_profile(first.history) for first in self._first]
            parts = zip(self._reach_profiles[key], self._first, strict=True)
            profiles = [model.profile_of(first.history, reach, first.rating) for reach, first in parts]
            self._scores[tuning] = self._trial.score(model, profiles, _LIST_LENGTH)
        return self._scores[tuning]

    @staticmethod
    def _fold_in_key(tuning: Tuning) -> tuple[float, ...]:
        return tuning.unobserved, tuning.factor_ridge, tuning.event_power, tuning.recency, tuning.recency_half_life


def find_tuning(trial: Trial, progress: Progress) -> Tuning:
    """Start from the defaults, so that the result depends on the data alone."""
    done = 0.0

    def still_going(_: float) -> None:
        progress(done)

    # Scoring is the search's main cost, so it must stay in proportion to a fit, which ratings make dearer.
    users = min(400 + len(trial.split.training) // (25 if trial.fitter.rating else 70), _MOST_USERS)
    everyone = _Panel(trial, trial.histories(users), still_going)
    short = [_few(history, 1 + 2 * (n % 2)) for n, history in enumerate(trial.histories(min(users, _MOST_NEWCOMERS)))]
    newcomers = _Panel(trial, short, still_going)
    best, refits = Tuning(), _MOST_REFITS
    for step, name in enumerate(_ORDER):
        done = step / len(_ORDER)
        if _matters(name, best, trial):
            panel = newcomers if name == "newcomer_prior" else everyone
            best, tries = _climb(panel, best, name, refits if name in _OF_FITS else len(_LADDERS[name]))
            refits -= tries * (name in _OF_FITS)
    return best


def _climb(panel: _Panel, start: Tuning, name: str, most_tries: int) -> tuple[Tuning, int]:
    """Walk up the setting's ladder, or else down, while that helps. Gives the outcome and how many rungs were tried."""
    ladder, tries = _LADDERS[name], 0
    rung = ladder.index(getattr(start, name))
    for rungs, toll in ((ladder[rung + 1 :], _TOLLS.get(name, 0)), (ladder[:rung][::-1], 0)):
        walk = [start]
        for value in rungs[: most_tries - tries]:
            change: dict[str, Any] = {name: value}
            walk.append(replace(start, **change))
            if panel.score(walk[-1]).mean() <= panel.score(walk[-2]).mean():
                break
        tries += len(walk) - 1
        best = walk[np.argmax([panel.score(tuning).mean() * (1 - toll * steps) for steps, tuning in enumerate(walk)])]
        # The fewer the users, the more the defaults deserve to be believed.
        if standard_errors(panel.score(best), panel.score(start)) > 0.5 + 200 / len(panel.score(start)):
            return best, tries
    return start, tries


def _matters(name: str, tuning: Tuning, trial: Trial) -> bool:
    if name in _OF_TIME:
        return trial.fitter.clock.runs and (name != "recency_half_life" or tuning.recency > 0)
    return {"like_slope": trial.fitter.rating is not None, "event_power": trial.fitter.weights_vary}.get(name, True)


def _few(history: History, count: int) -> History:
    """The latest few items; of an untimed history, a few that the user's other items pick."""
    if history.times.min() == history.times.max():
        return history.take(np.random.default_rng(int(history.items.sum())).permutation(len(history.items))[:count])
    return history.take(oldest_first(history)[-count:])
