"""Naive Bayes: the prior odds times each token's likelihood ratio."""

import math

import numpy as np

from bayesmilter.types import Features, Floats, Group, Ints

SMOOTHING = 0.5
ENOUGH_LESSONS = 50
"""Of each class, for a group that only some lessons had to count in full."""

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


def token_ratios(features: Features, rows: Ints | Floats, totals: Totals) -> Floats:
    """As `ratios`, but a group that only some lessons had is measured against those alone.

    Otherwise a token of all mail, which an upgraded model first meets in reports of spam, would
    look like a sign of spam.
    """
    found = ratios(rows, totals)
    groups = features.groups.tobytes()
    for group in range(Group.FACTS, len(Group)):
        if (start := groups.find(group)) < 0:
            continue
        own = int(rows[start, 0]), int(rows[start, 1])
        if own != totals:
            span = slice(start, groups.rfind(group) + 1)
            found[span] = trust(own, totals) * ratios(rows[span], own)
    return found


def trust(own: Totals, totals: Totals) -> float:
    """From 0 to 1: how far a group counts, given the numbers of lessons that had it."""
    needed = min(*totals, ENOUGH_LESSONS)
    return min(*own, needed) / needed if needed else 1


def prior(totals: Totals) -> float:
    return math.log(max(totals[1], 1) / max(totals[0], 1))


def score(features: Features, rows: Ints, totals: Totals) -> tuple[float, Floats]:
    """The log odds, and each token's share in them."""
    evidence = token_ratios(features, rows, totals)
    return prior(totals) + float(evidence.sum()), evidence
