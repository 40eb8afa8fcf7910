"""Teaches a message in full, or in part."""

import numpy as np

from bayesmilter.classifier.scoring import Model
from bayesmilter.types import Features, Ints, Label


def teach(model: Model, features: Features, label: Label, strength: float) -> Ints | None:
    """Returns what `Model.apply` needs to take it back. At a strength of 0 no token changes."""
    weights = model.learn(features, label)
    if weights is None or strength == 1:
        return weights
    model.apply(features, label, weights, -1)
    weakened = np.rint(weights * strength).astype(np.int64) if strength else None
    model.apply(features, label, weakened, 1)
    return weakened
