"""Scores each message in turn, and then learns what a site would have learned from it."""

import heapq
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from bayesmilter import policy
from bayesmilter.classifier.scoring import Example, Model
from bayesmilter.config import Settings
from bayesmilter.evaluation.samples import Sample
from bayesmilter.learning.automatic import confirms, undoubted
from bayesmilter.types import Label, Verdict

GRACE_MESSAGES = 100
"""Stands in for the grace period before self-training."""


@dataclass(frozen=True, slots=True)
class Feedback:
    """`reported` and `wrong` are shares: of what would be reported, and of the labels given."""

    mode: Literal["full", "errors"] = "full"
    bootstrap: int = 0
    delay: int = 0
    reported: float = 1
    wrong: float = 0


@dataclass(frozen=True, slots=True)
class Result:
    sample: Sample
    log_odds: float
    verdict: Verdict


def replay(samples: Iterable[Sample], settings: Settings, feedback: Feedback) -> Iterator[Result]:
    model, chance = Model(settings.classifier), random.Random(0)
    self_training = settings.learning.self_training
    taught: dict[str, Example] = {}
    waiting: list[tuple[int, int, bool, Label, Sample]] = []

    def teach(sample: Sample, label: Label) -> None:
        if sample.summary.identity not in taught:
            taught[sample.summary.identity] = sample.features, label
            model.learn(sample.features, label)
            if model.fit_is_stale:
                model.refit(taught.values())

    for number, sample in enumerate(samples):
        while waiting and waiting[0][0] <= number:
            _, _, gated, label, old = heapq.heappop(waiting)
            if not gated or confirms(model, old.features, label):
                teach(old, label)
        log_odds = model.score(sample.features).log_odds
        verdict = policy.judge(log_odds, model.ready, settings.classifier)
        yield Result(sample, log_odds, verdict)

        mistaken = (verdict == "spam") != (sample.label == "spam")
        if number < feedback.bootstrap:
            teach(sample, sample.label)
        elif (mistaken or feedback.mode == "full") and chance.random() < feedback.reported:
            opposite: Label = "ham" if sample.label == "spam" else "spam"
            label = opposite if chance.random() < feedback.wrong else sample.label
            heapq.heappush(waiting, (number + 1 + feedback.delay, number, False, label, sample))
        elif self_training and (own := undoubted(log_odds, model.classifier)):
            heapq.heappush(waiting, (number + GRACE_MESSAGES, number, True, own, sample))
