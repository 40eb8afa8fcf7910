"""Each rule's risk on data from known distributions, beside the Bayes-optimal classifier's.

The classes are equally likely and both errors cost the same, so risk is the share of errors.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bayesmilter.classifier.scoring import Example, Model, gaussian
from bayesmilter.config.learning import Classifier
from bayesmilter.types import Features, Floats, Rule

Flags = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Risk:
    distribution: str
    rule: str
    risk: float
    optimal: float


def risks(size: int = 6000, seed: int = 0) -> Iterator[Risk]:
    """Each rule learns `size` messages and is tested on as many again."""
    random = np.random.default_rng(seed)
    spam = random.random(2 * size) < 0.5
    for name, draw in (("independent words", _independent), ("tree-dependent words", _dependent)):
        present, true_odds = draw(random, spam)
        examples = [_example(words, is_spam) for words, is_spam in zip(present, spam, strict=True)]
        optimal = _risk(true_odds[size:], spam[size:])
        for rule in get_args(Rule):
            odds = _train_and_score(rule, examples[:size], examples[size:])
            yield Risk(name, rule, _risk(odds, spam[size:]), optimal)
    for name, spread in (("normal, one covariance", 1.0), ("normal, two covariances", 2.0)):
        points, true_odds = _normal(random, spam, spread)
        fit = gaussian.fit_normals(points[:size][~spam[:size]], points[:size][spam[:size]])
        optimal = _risk(true_odds[size:], spam[size:])
        for boundary, form in fit.items():
            odds = np.array([gaussian.log_ratio(form, point) for point in points[size:]])
            yield Risk(name, f"gaussian, {boundary}", _risk(odds, spam[size:]), optimal)


def _risk(log_odds: Floats, spam: Flags) -> float:
    return float(((log_odds > 0) != spam).mean())


def _example(words: Flags, spam: bool) -> Example:
    keys = words.nonzero()[0].astype(np.int64) + 1
    return Features(keys, np.zeros(len(keys), np.uint8)), "spam" if spam else "ham"


def _train_and_score(rule: Rule, lessons: list[Example], tests: list[Example]) -> Floats:
    model = Model(Classifier(rule=rule))
    for features, label in lessons:
        model.learn(features, label)
    model.refit(lessons)
    return np.array([model.score(features).log_odds for features, _ in tests])


def _log_ratio(present: Flags, in_ham: Floats, in_spam: Floats) -> Floats:
    ratios = np.where(present, in_spam / in_ham, (1 - in_spam) / (1 - in_ham))
    total: Floats = np.log(ratios).sum(axis=1)
    return total


def _independent(random: Generator, spam: Flags) -> tuple[Flags, Floats]:
    """Words are rare, as in mail, and both classes use as many, so absence says little."""
    in_ham = random.uniform(0.01, 0.08, 300)
    in_spam = random.permutation(in_ham)
    present = random.random((len(spam), 300)) < np.where(spam[:, None], in_spam, in_ham)
    return present, _log_ratio(present, in_ham, in_spam)


def _dependent(random: Generator, spam: Flags) -> tuple[Flags, Floats]:
    """Each word's chance depends on the class and on one earlier word."""
    words = 40
    present, odds = np.zeros((len(spam), words), bool), np.zeros(len(spam))
    for word in range(words):
        parent = present[:, random.integers(word)].astype(int) if word else np.zeros(len(spam), int)
        chances = np.array([0.15, 0.7]) + random.uniform(-0.12, 0.12, (2, 2))
        present[:, word] = random.random(len(spam)) < chances[spam.astype(int), parent]
        odds += _log_ratio(present[:, [word]], chances[0, parent, None], chances[1, parent, None])
    return present, odds


def _normal(random: Generator, spam: Flags, spread: float) -> tuple[Floats, Floats]:
    """Spam is shifted, and `spread` times as wide. Mixing the axes changes no odds."""
    axes, shift = 4, 1.1
    points = random.normal(size=(len(spam), axes))
    points[spam] = points[spam] * spread + shift
    squares = (points**2).sum(axis=1) - (((points - shift) / spread) ** 2).sum(axis=1)
    mixing = np.eye(axes) + 0.4 * np.tri(axes, k=-1)
    return points @ mixing, squares / 2 - axes * np.log(spread)
