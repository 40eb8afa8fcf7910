"""The token table with its totals: what every rule scores from and learns into."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from bayesmilter.classifier.scoring import gaussian, naive, top_words, tree, weighted
from bayesmilter.classifier.scoring.table import TokenTable
from bayesmilter.config.learning import Classifier
from bayesmilter.types import Features, Floats, Ints, Label, Score

FITTED_RULES = ("tree", "gaussian")

Example = tuple[Features, Label]


def _none_each() -> dict[Label, int]:
    return {"ham": 0, "spam": 0}


@dataclass(eq=False)
class Model:
    classifier: Classifier
    table: TokenTable = field(default_factory=TokenTable)
    taught: dict[Label, int] = field(default_factory=_none_each)
    counted: dict[Label, int] = field(default_factory=_none_each)
    """Of the messages taught, those whose tokens are in the table."""
    fit: tree.Fit = field(default_factory=dict)
    unfitted: int = 0
    """Messages learned or forgotten since the fit."""

    @property
    def ready(self) -> bool:
        return self.classifier.is_ready(self.taught)

    @property
    def totals(self) -> naive.Totals:
        return self.counted["ham"], self.counted["spam"]

    def score(self, features: Features) -> Score:
        rows = self.table.rows(features.keys)
        log_odds, evidence = self._apply_rule(features, rows)
        return Score(log_odds, rows, evidence)

    def learn(self, features: Features, label: Label) -> Ints | None:
        """Returns what was added to each token's weight, or None if no token changed."""
        weights: Ints | None = np.zeros(len(features.keys), np.int64)
        if self.classifier.rule == "weighted":
            weights = weighted.lesson(features, self.table.rows(features.keys), self.totals, label)
        self.apply(features, label, weights, 1)
        return weights

    def apply(self, features: Features, label: Label, weights: Ints | None, sign: int) -> None:
        """Repeats a recorded lesson, or with a sign of -1 takes it back exactly."""
        self.taught[label] += sign
        self.unfitted += 1
        if weights is not None:
            deltas = np.zeros((len(weights), 3), np.int64)
            deltas[:, int(label == "spam")] = sign
            deltas[:, 2] = sign * weights
            self.table.add(features.keys, deltas)
            self.counted[label] += sign

    def clear(self) -> None:
        self.table.entries()[:, 1:] = 0
        self.taught, self.counted, self.fit = _none_each(), _none_each(), {}

    @property
    def fit_is_stale(self) -> bool:
        """A fit reads every message taught, so it is renewed only when a tenth are new."""
        fitted = self.classifier.rule in FITTED_RULES
        return fitted and self.unfitted > sum(self.taught.values()) // 10

    def refit(self, examples: Iterable[Example]) -> None:
        """Needs the whole table, and every message that was taught."""
        self.fit, self.unfitted = {}, 0
        if min(self.totals) >= 2 and self.classifier.rule == "tree":
            entries = self.table.entries()
            self.fit = tree.fit(entries[entries[:, 1:3].any(axis=1)], self.totals, examples)
        elif min(self.totals) >= 2 and self.classifier.rule == "gaussian":
            self.fit = gaussian.fit(self.table.rows, self.totals, examples)

    def _apply_rule(self, features: Features, rows: Ints) -> tuple[float, Floats]:
        match self.classifier.rule:
            case "weighted":
                return weighted.score(features, rows, self.totals, sum(self.taught.values()))
            case "top-words":
                return top_words.score(features, rows, self.totals, self.classifier.top_words)
            case "tree" if self.fit:
                return tree.score(features, rows, self.totals, self.fit)
            case "gaussian" if self.fit:
                form = self.fit[self.classifier.boundary]
                return gaussian.score(features, rows, self.totals, form)
            case _:
                return naive.score(features, rows, self.totals)
