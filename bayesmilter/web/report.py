"""One HTML page that needs no other file."""

import math
from collections.abc import Sequence

import numpy as np

from bayesmilter.evaluation.figures import Figures
from bayesmilter.evaluation.replay import Result
from bayesmilter.types import Floats
from bayesmilter.web import charts, render

_PERCENT_TICKS = [(power, f"{10.0**power:g}%") for power in range(-2, 3)]


def page(results: Sequence[Result], figures: Figures, title: str) -> str:
    counted = results[figures.warm_up :]
    ham, spam = (
        np.sort([result.log_odds for result in counted if result.sample.label == label])
        for label in ("ham", "spam")
    )
    drawings = {
        "ROC curve": _roc(ham, spam),
        "Scores": _histogram(ham, spam, math.log(figures.cost_ratio)),
        "Learning curve": _learning_curve(results),
        "Calibration": _calibration(figures),
    }
    return render("report.html", title=title, figures=figures, drawings=drawings)


def _log_percent(share: float) -> float:
    return math.log10(max(100 * share, 0.01))


def _roc(ham: Floats, spam: Floats) -> str:
    # The curve turns only at a good message's score, and the highest ones matter most.
    counts = np.unique(np.geomspace(1, len(ham) or 1, 300).astype(int))
    points = [
        (_log_percent((n - 1) / len(ham)), _log_percent(float((spam <= ham[-n]).mean())))
        for n in counts
        if len(ham) and len(spam)
    ]
    axes = (
        charts.Axis("Good mail junked", _PERCENT_TICKS),
        charts.Axis("Spam missed", _PERCENT_TICKS),
    )
    return charts.lines({"accent": points}, *axes)


def _histogram(ham: Floats, spam: Floats, threshold: float) -> str:
    edges = np.arange(-40, 41, 2)
    series = {
        name: np.histogram(scores.clip(-40, 39.9), edges)[0].tolist()
        for name, scores in (("ham", ham), ("spam", spam))
    }
    axis = charts.Axis("Log odds of spam", [(n, str(n)) for n in range(-40, 41, 20)])
    return charts.bars(series, axis, threshold)


def _learning_curve(results: Sequence[Result]) -> str:
    step = max(20, math.ceil(len(results) / 12))
    series: dict[str, list[tuple[float, float]]] = {"ham": [], "spam": []}
    for start in range(0, len(results), step):
        block = results[start : start + step]
        for label, points in series.items():
            wrong = [
                (r.verdict == "spam") != (label == "spam") for r in block if r.sample.label == label
            ]
            if wrong:
                points.append((start + len(block), _log_percent(sum(wrong) / len(wrong))))
    axes = charts.counting("Messages seen", len(results)), charts.Axis("Errors", _PERCENT_TICKS)
    return charts.lines(series, *axes)


def _calibration(figures: Figures) -> str:
    ticks = [(quarter / 4, f"{25 * quarter}%") for quarter in range(5)]
    points = [(band.predicted, band.observed) for band in figures.calibration]
    axes = charts.Axis("Predicted to be spam", ticks), charts.Axis("Really spam", ticks)
    return charts.lines({"guide": [(0, 0), (1, 1)], "accent": points}, *axes)
