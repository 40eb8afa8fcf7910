"""Naive Bayes: the prior odds times each token's likelihood ratio."""

import math

import numpy as np

from bayesmilter.types import Floats, Ints

SMOOTHING = 0.5

Totals = tuple[int, int]
"""How many ham and spam messages the counts were taken from."""


def ratios(rows: Ints | Floats, totals: Totals) -> Floats:
    """ln P(token|spam) - ln P(token|ham).

    Both classes are scaled to the size of the smaller before smoothing, so that an unknown token
    gives 0 however unequal they are.
    """
    ham, spam = max(totals[0], 1), max(totals[1], 1)
    size = min(ham, spam)
    ratio: Floats = np.log(
        (rows[:, 1] * (size / spam) + SMOOTHING) / (rows[:, 0] * (size / ham) + SMOOTHING)
    )
    return ratio


def prior(totals: Totals) -> float:
    return math.log(max(totals[1], 1) / max(totals[0], 1))


def score(rows: Ints, totals: Totals) -> tuple[float, Floats]:
    """The log odds, and each token's share in them."""
    evidence = ratios(rows, totals)
    return prior(totals) + float(evidence.sum()), evidence
