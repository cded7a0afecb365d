"""What each piece of feedback says about reach."""

import numpy as np

from foldin_core.arrays import Floats, Seconds
from foldin_core.kernels import kernel

_LOWEST_WEIGHT, _HIGHEST_WEIGHT = 0.2, 4.0
_PRAISE = 0.3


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
def grade(ratings: Floats, mean: float, deviation: float, dislike: float, preferences: Floats) -> None:
    """Raise the preferences of high ratings by three tenths for each deviation, and lower those below ``dislike``.

    People who like much also go for more of what they disliked, but someone who only dislikes does not: a dislike
    counts from -2 to 0.7, by the share of the history that is unrated or rated above the mean.
    """
    content = 0
    for rating in ratings:
        content += not rating <= mean
    for n in range(len(ratings)):
        share = content / len(ratings)
        if ratings[n] < dislike:
            preferences[n] *= min(2 * share - 0.5, 0.7) if share > 0.25 else 8 * share - 2
        elif ratings[n] == ratings[n]:
            preferences[n] *= 1 + _PRAISE * min((ratings[n] - mean) / deviation, 2)
