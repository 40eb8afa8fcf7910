"""Scores each message in turn, and then learns what a site would have learned from it."""

import heapq
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from bayesmilter import policy
from bayesmilter.config import Settings
from bayesmilter.evaluation.memory import Memory
from bayesmilter.evaluation.samples import Sample
from bayesmilter.learning.automatic import confirms, undoubted
from bayesmilter.types import Label, Source, Verdict

GRACE_MESSAGES = 100
"""Stands in for the grace period before self-training."""


@dataclass(frozen=True, slots=True)
class Feedback:
    """`reported` and `wrong` are shares: of what would be reported, and of the labels given.

    Full feedback is the admin's. Errors are reported by `users` people, through the guards.
    """

    mode: Literal["full", "errors"] = "full"
    bootstrap: int = 0
    delay: int = 0
    reported: float = 1
    wrong: float = 0
    users: int = 10


@dataclass(frozen=True, slots=True)
class Result:
    """`waiting` is how many reports the guards have refused so far."""

    sample: Sample
    log_odds: float
    verdict: Verdict
    waiting: int = 0


def replay(
    samples: Iterable[Sample], settings: Settings, feedback: Feedback, memory: Memory | None = None
) -> Iterator[Result]:
    """A caller that brings the `memory` can make reports of its own between two results."""
    memory = memory or Memory(settings.classifier)
    model, chance = memory.model, random.Random(0)
    self_training = settings.learning.self_training
    reporter: Source = "train" if feedback.mode == "full" else "imap"
    coming: list[tuple[int, int, Source, Label, Sample]] = []

    for number, sample in enumerate(samples):
        while coming and coming[0][0] <= number:
            _, arrived, source, label, old = heapq.heappop(coming)
            if source != "self" or confirms(model, old.features, label):
                memory.report(old, label, source, str(arrived % feedback.users))
        log_odds = memory.log_odds(sample.features)
        verdict = policy.judge(log_odds, model.ready, settings.classifier)
        yield Result(sample, log_odds, verdict, memory.waiting)

        mistaken = (verdict == "spam") != (sample.label == "spam")
        if number < feedback.bootstrap:
            memory.report(sample, sample.label, "train")
        elif (mistaken or feedback.mode == "full") and chance.random() < feedback.reported:
            opposite: Label = "ham" if sample.label == "spam" else "spam"
            label = opposite if chance.random() < feedback.wrong else sample.label
            heapq.heappush(coming, (number + 1 + feedback.delay, number, reporter, label, sample))
        elif self_training and (own := undoubted(log_odds, model.classifier)):
            heapq.heappush(coming, (number + GRACE_MESSAGES, number, "self", own, sample))
