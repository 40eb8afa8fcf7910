"""Naive Bayes over only the most spam-like and the most ham-like tokens."""

import numpy as np

from bayesmilter.classifier.scoring.naive import Totals, prior, token_ratios
from bayesmilter.types import Features, Floats, Ints


def score(features: Features, rows: Ints, totals: Totals, count: int) -> tuple[float, Floats]:
    ratio = token_ratios(features, rows, totals)
    order = ratio.argsort(kind="stable")
    evidence = np.zeros(len(ratio))
    evidence[order[:count]] += ratio[order[:count]].clip(max=0)
    evidence[order[-count:]] += ratio[order[-count:]].clip(min=0)
    return prior(totals) + float(evidence.sum()), evidence
