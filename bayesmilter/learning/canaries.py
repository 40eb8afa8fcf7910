"""Estimates how often the model errs on one kind of mail, from trusted lessons of that kind."""

import math
from collections.abc import Sequence

import numpy as np

from bayesmilter.classifier.scoring import Model
from bayesmilter.store.ledger import Entry
from bayesmilter.types import Floats, Label

SOFTNESS: dict[Label, float] = {"ham": 3.0, "spam": 1.5}
"""In log odds. Junked ham is too rare to count among a few hundred, so nearness to it counts."""
FLOOR: dict[Label, float] = {"ham": 0.001, "spam": 0.01}
"""Added to each rate, so that a rise from nothing to next to nothing is small."""


class Canaries:
    """Each is scored as if it had not been taught, which is how new mail is scored.

    `risk` is the measure with which the next one is to be compared.
    """

    def __init__(self, model: Model, label: Label, entries: Sequence[Entry]) -> None:
        self._model = model
        self._label = label
        self._entries = entries
        untaught = []
        for entry in entries:
            model.apply(entry.features, label, entry.weights, -1)
            untaught.append(model.score(entry.features).log_odds)
            model.apply(entry.features, label, entry.weights, 1)
        self._offsets = np.array(untaught) - self._scores()
        self.risk = self._risk(np.array(untaught))

    def measure(self) -> float:
        """The logarithm of the estimated share of errors, under the model as it is now."""
        return self._risk(self._scores() + self._offsets)

    def _risk(self, log_odds: Floats) -> float:
        if not self._entries:
            return 0.0
        excess = log_odds - math.log(self._model.classifier.cost_ratio)
        wrongness = excess if self._label == "ham" else -excess
        chances = (1 + np.tanh(wrongness / SOFTNESS[self._label] / 2)) / 2
        return math.log(chances.mean() + FLOOR[self._label])

    def _scores(self) -> Floats:
        return np.array([self._model.score(entry.features).log_odds for entry in self._entries])
