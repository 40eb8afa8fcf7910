"""Naive Bayes with a learned multiplier for each token. `docs/accuracy.md` has the mathematics.

A stored model depends on every constant here but the calibration: changing one needs a rebuild.
"""

import math
from itertools import pairwise

import numpy as np

from bayesmilter.classifier.scoring.naive import Totals, ratios
from bayesmilter.types import Features, Floats, Group, Ints, Label

UNIT = 1_000_000
"""Weights are whole millionths, so that undoing a lesson is exact."""

BASE = 1.7
BIAS = -0.5
GROUP_WEIGHTS = (1.0, 1.25, 0.7, 0.7, 0.6, 6.0)
TARGET = {"ham": 6.0, "spam": 5.0}
"""Weights move until the message's margin is this wide."""
SETTLED = {"ham": 18.0, "spam": 16.0}
"""A message with a wider margin teaches nothing."""
LARGEST_STEP = 8.0
DAMPING = 0.5

CALIBRATION = ((0.0, 0.55), (4.0, 0.75), (7.3, 0.95))
"""Margins overstate the odds. At these margins, and in between, these shares of them are kept."""

PASSAGE_WORDS = 70
PASSAGE_SHARE = 0.75


def score(features: Features, rows: Ints, totals: Totals) -> tuple[float, Floats]:
    inputs, multipliers = _terms(features, rows, totals)
    evidence = inputs * multipliers
    margin = BIAS + float(np.add.reduce(evidence))
    share = _trusted_share(margin)
    return share * margin, share * evidence


def lesson(features: Features, rows: Ints, totals: Totals, label: Label) -> Ints | None:
    """What to add to each weight, or None if the message is not to be counted at all."""
    sign = 1 if label == "spam" else -1
    inputs, multipliers = _terms(features, rows, totals)
    margin = sign * (BIAS + float((inputs * multipliers).sum()))
    if margin >= SETTLED[label]:
        return None
    step = min(max(TARGET[label] - margin, 0), LARGEST_STEP) / ((inputs**2).sum() + DAMPING)
    deltas: Ints = np.rint(inputs * (sign * step * UNIT)).astype(np.int64)
    return deltas


def _trusted_share(margin: float) -> float:
    """It never falls as the margin grows, so the order of messages stays the same."""
    for (low, low_share), (high, high_share) in pairwise(CALIBRATION):
        if margin < high:
            return low_share + (high_share - low_share) * max(margin - low, 0) / (high - low)
    return CALIBRATION[-1][1]


def _terms(features: Features, rows: Ints, totals: Totals) -> tuple[Floats, Floats]:
    """Each token's input and its multiplier."""
    numbers, groups = rows.astype(np.float64), features.groups.tobytes()
    inputs, multipliers = ratios(numbers, totals), numbers[:, 2] / UNIT + BASE
    scales = [weight / math.sqrt(2 * groups.count(g) + 4) for g, weight in enumerate(GROUP_WEIGHTS)]
    inputs *= np.array(scales).take(features.groups)
    words = groups.count(Group.BODY)
    if words > PASSAGE_WORDS:
        _stress_worst_passage(inputs[:words], multipliers[:words])
    return inputs, multipliers


def _stress_worst_passage(inputs: Floats, multipliers: Floats) -> None:
    """Lets the most spam-like passage speak for most of the body, so padding cannot drown it."""
    half, words = PASSAGE_WORDS // 2, len(inputs)
    halves = np.add.reduceat(inputs * multipliers, np.arange(0, words, half)).tolist()
    best, start, length = -np.inf, 0, 0
    for number in range(len(halves) - 1):
        size = min(PASSAGE_WORDS, words - number * half)
        strength = (halves[number] + halves[number + 1]) / (size + 2) ** 0.5
        if strength > best:
            best, start, length = strength, number * half, size
    rest = 1 - PASSAGE_SHARE
    inputs *= rest
    inputs[start : start + length] *= 1 + PASSAGE_SHARE / rest * ((words + 2) / (length + 2)) ** 0.5
