"""Judges a site's first reports of spam, whose harm no rise in risk can measure.

A model without spam junks nothing, so any spam at all raises its risk. The question is instead
whether a small model of their own can tell these messages from the site's good mail.
"""

import math
from collections.abc import Sequence

from bayesmilter.classifier.scoring import Model
from bayesmilter.config.learning import ENOUGH, Classifier
from bayesmilter.learning.canaries import Canaries
from bayesmilter.learning.order import interleave
from bayesmilter.store.ledger import Entry

CEILING = 0.015
"""The risk that honest spam stays under beside enough ham. With less ham it is higher."""


def stands_apart(classifier: Classifier, ham: Sequence[Entry], spam: Sequence[Entry]) -> bool:
    model = Model(classifier)
    good = [Entry(entry.identity, entry.features, label="ham") for entry in ham]
    bad = [Entry(entry.identity, entry.features, label="spam") for entry in spam]
    for entry in interleave(good, bad):
        assert entry.label
        entry.weights = model.learn(entry.features, entry.label)
    return Canaries(model, "ham", good).risk <= math.log(CEILING * ENOUGH["ham"] / len(ham))
