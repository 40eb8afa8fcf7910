"""A score's evidence, token by token."""

import numpy as np

from bayesmilter.types import Clue, Features, Floats, Ints, Score


def clues(features: Features, score: Score) -> list[Clue]:
    """Every token, the most spam-like first."""
    return _clues(features, score, (-score.evidence).argsort(kind="stable"), score.evidence)


def strongest_clues(features: Features, score: Score, each_way: int = 10) -> list[Clue]:
    evidence = score.evidence.round(3)
    order = evidence.argsort()[::-1]
    if len(order) > 2 * each_way:
        order = np.concatenate([order[:each_way], order[-each_way:]])
    return [clue for clue in _clues(features, score, order, evidence) if clue.evidence]


def _clues(features: Features, score: Score, chosen: Ints, evidence: Floats) -> list[Clue]:
    texts = features.texts()
    ham, spam, _ = score.rows[chosen].T.tolist()
    names = [texts[number] for number in chosen.tolist()]
    return list(map(Clue, names, ham, spam, evidence[chosen].tolist()))
