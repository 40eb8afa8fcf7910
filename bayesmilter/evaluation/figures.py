"""The statistics of a replay."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from bayesmilter.evaluation.replay import Result
from bayesmilter.types import Floats

COST_RATIOS = (1, 10, 100, 1000, 10_000, 100_000, 1_000_000)
CONFIDENCE = 0.95

_LADDER = [step * 10**power for power in range(1, 13) for step in (1, 3)]
_ODDS_BANDS = (0, 0.001, 0.01, 0.1, 1, 10, 100, 1000, math.inf)


@dataclass(frozen=True, slots=True)
class Errors:
    cost_ratio: float
    junked: int
    missed: int


@dataclass(frozen=True, slots=True)
class Band:
    """The messages whose odds of spam were up to `odds`: the share predicted, and the true one."""

    odds: str
    messages: int
    predicted: float
    observed: float


@dataclass(frozen=True, slots=True)
class Junked:
    path: str
    sender: str
    subject: str
    log_odds: float


@dataclass(frozen=True, slots=True)
class Figures:
    """Of the messages after the warm-up. `roca` is 1-ROCA in percent; log loss is in nats."""

    warm_up: int
    ham: int
    spam: int
    untrained: int
    roca: float | None
    roca_interval: tuple[float, float] | None
    log_loss: float
    cost_ratio: float
    junked: int
    missed: int
    waiting_reports: int
    at_other_costs: list[Errors]
    calibration: list[Band]
    recommended_cost_ratio: float | None
    recommendation: str
    junked_messages: list[Junked]


def measure(results: Sequence[Result], warm_up: int, cost_ratio: float, budget: float) -> Figures:
    """`budget` is the share of good mail that may be junked."""
    results = results[warm_up:]
    odds = np.array([result.log_odds for result in results])
    spam = np.array([result.sample.label == "spam" for result in results], bool)
    ready = np.array([result.verdict != "untrained" for result in results], bool)

    def errors(ratio: float) -> Errors:
        junk = ready & (odds > math.log(ratio))
        return Errors(ratio, int((junk & ~spam).sum()), int((spam & ~junk).sum()))

    roca, interval = ranking_error(odds[~spam], odds[spam])
    recommended, advice = recommend(odds[~spam & ready], budget)
    if recommended:
        advice += f" It would have missed {errors(recommended).missed} of {spam.sum()} spam."
    junked = [r for r in results if r.verdict == "spam" and r.sample.label == "ham"]
    return Figures(
        warm_up=warm_up,
        ham=int((~spam).sum()),
        spam=int(spam.sum()),
        untrained=int((~ready).sum()),
        roca=roca,
        roca_interval=interval,
        log_loss=float(np.logaddexp(0, np.where(spam, -odds, odds)).mean()),
        cost_ratio=cost_ratio,
        junked=errors(cost_ratio).junked,
        missed=errors(cost_ratio).missed,
        waiting_reports=results[-1].waiting,
        at_other_costs=[errors(ratio) for ratio in sorted({*COST_RATIOS, cost_ratio})],
        calibration=calibration(odds, spam),
        recommended_cost_ratio=recommended,
        recommendation=advice,
        junked_messages=[
            Junked(r.sample.name, r.sample.summary.author, r.sample.summary.subject, r.log_odds)
            for r in sorted(junked, key=lambda result: -result.log_odds)
        ],
    )


def ranking_error(ham: Floats, spam: Floats) -> tuple[float | None, tuple[float, float] | None]:
    """1-ROCA in percent, with DeLong's 95% interval taken on the logit scale."""
    if min(len(ham), len(spam)) < 2:
        return None, None
    above, below = 1 - _share_below(ham, spam), _share_below(spam, ham)
    error = float(above.mean())
    if not 0 < error < 1:
        slack = min(1, 3 / min(len(ham), len(spam)))
        return 100 * error, (100 * max(0, error - slack), 100 * min(1, error + slack))
    deviation = math.sqrt(above.var(ddof=1) / len(spam) + below.var(ddof=1) / len(ham))
    factor, odds = math.exp(1.96 * deviation / (error * (1 - error))), error / (1 - error)
    return 100 * error, (100 * odds / (odds + factor), 100 * odds / (odds + 1 / factor))


def _share_below(others: Floats, scores: Floats) -> Floats:
    """For each score, the share of the others below it. A tie counts half."""
    ordered = np.sort(others)
    ranks = ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")
    return (ranks / (2 * len(others))).astype(np.float64)


def calibration(odds: Floats, spam: NDArray[np.bool_]) -> list[Band]:
    probabilities = (1 + np.tanh(odds / 2)) / 2
    places = np.log(_ODDS_BANDS[1:-1]).searchsorted(odds)
    bands = []
    for place, (low, high) in enumerate(pairwise(_ODDS_BANDS)):
        if (inside := places == place).any():
            name = f"over {low:g}" if high == math.inf else f"{low:g} to {high:g}"
            shares = float(probabilities[inside].mean()), float(spam[inside].mean())
            bands.append(Band(name, int(inside.sum()), *shares))
    return bands


def recommend(ham: Floats, budget: float) -> tuple[float | None, str]:
    """The lowest cost ratio that keeps to the budget with 95% confidence, by a binomial test."""
    needed = math.ceil(math.log(1 - CONFIDENCE) / math.log(1 - budget))
    aim = f"junks under {100 * budget:g}% of good mail"
    if len(ham) < needed:
        return None, (
            f"Too little mail to tell which cost_ratio {aim}: that takes {needed} good messages"
            f" scored by a trained model, and there were {len(ham)}."
        )
    for ratio in _LADDER:
        if _at_most(int((ham > math.log(ratio)).sum()), len(ham), budget) <= 1 - CONFIDENCE:
            return ratio, f"cost_ratio = {ratio} is the lowest that {aim}, with 95% confidence."
    return None, f"No cost_ratio surely {aim}. Check the labels of the good mail that is junked."


def _at_most(count: int, trials: int, chance: float) -> float:
    """The binomial distribution function."""
    log_term, total = trials * math.log1p(-chance), 0.0
    for done in range(min(count + 1, trials)):
        total += math.exp(log_term)
        log_term += math.log((trials - done) / (done + 1) * chance / (1 - chance))
    return total if count < trials else 1
