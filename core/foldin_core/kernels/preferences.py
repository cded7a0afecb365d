"""What each piece of feedback says about reach."""

import numpy as np

from foldin_core.arrays import Floats, Seconds
from foldin_core.kernels import kernel

_LOWEST_WEIGHT, _HIGHEST_WEIGHT = 0.2, 4.0
_PRAISE = 0.3
_NOTHING = 1e-6


@kernel
def pair_weights(ratings: Floats, strengths: Floats, typical_strength: float, power: float) -> Floats:
    """The weight of each pair that has feedback. A rating counts as much as typical events do, and adds to them."""
    weights = np.empty(len(ratings), np.float32)
    for n in range(len(ratings)):
        evidence = strengths[n] / typical_strength + (ratings[n] == ratings[n])
        weights[n] = 1 if evidence == 1 else min(max(evidence**power, _LOWEST_WEIGHT), _HIGHEST_WEIGHT)
    return weights


@kernel
def fade(times: Seconds, share: float, half_life: float, preferences: Floats) -> None:
    """Move ``share`` of the total towards the latest items. ``times`` ascend, and equal ones share their weight."""
    fading, total, start = np.empty(len(times), np.float32), 0.0, 0
    for end in range(1, len(times) + 1):
        if end == len(times) or times[end] != times[start]:
            weight = (0.5 ** ((len(times) - end) / half_life) - 0.5 ** ((len(times) - start) / half_life)) / (
                end - start
            )
            for n in range(start, end):
                fading[n] = weight
            total += weight * (end - start)
            start = end
    for n in range(len(times)):
        preferences[n] *= 1 - share + share * len(times) * fading[n] / total


@kernel
def grade(ratings: Floats, mean: float, deviation: float, dislike: float, likes: Floats) -> None:
    """Raise the weights of high ratings by three tenths for each deviation, lower the others, and zero the dislikes."""
    for n in range(len(ratings)):
        if ratings[n] < dislike:
            likes[n] = 0
        elif ratings[n] == ratings[n]:
            likes[n] *= 1 + _PRAISE * min((ratings[n] - mean) / deviation, 2)


@kernel
def weigh_views(
    times: Seconds, likes: Floats, preferences: Floats, half_lives: Floats, visit_start: int, is_visiting: bool
) -> tuple[Floats, Floats, int]:
    """The rows of `foldin_core.signals.signal.VIEWS`, the preferences with the visit raised, and the visit's size.

    ``times`` ascend, and equal ones share their weight. Without half-lives there is only the first view.
    """
    liked = in_visit = 0
    for n in range(len(times)):
        liked += likes[n] > 0
        in_visit += likes[n] > 0 and times[n] >= visit_start
    views, raised = np.zeros((len(half_lives) + 1 + (len(half_lives) > 0), len(times)), np.float32), preferences.copy()
    gain = np.sqrt(liked / in_visit) if is_visiting else 1.0
    for n in range(len(times)):
        views[0, n] = likes[n] / np.sqrt(liked)
        if likes[n] > 0 and times[n] >= visit_start:
            views[0, n] *= gain
            raised[n] *= gain
            if len(half_lives):
                views[-1, n] = likes[n]
    for k in range(len(half_lives)):
        keep, left, end = 0.5 ** (1 / half_lives[k]), 1.0, len(times)
        while end and left > _NOTHING:
            start, count, before = end, 0, left
            while start and times[start - 1] == times[end - 1]:
                start -= 1
                if likes[start] > 0:
                    count += 1
                    left *= keep
            for n in range(start, end):
                views[1 + k, n] = likes[n] * (before - left) / max(count, 1)
            end = start
    for k in range(1, len(views)):
        total = np.float32(_NOTHING)
        for n in range(len(times)):
            total += views[k, n]
        for n in range(len(times)):
            views[k, n] /= total
    return views, raised, in_visit
