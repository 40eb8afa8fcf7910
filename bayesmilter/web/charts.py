"""Charts as inline SVG. Colours come from the page's style sheet, by each series' name."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

WIDTH, HEIGHT = 460, 250
LEFT, RIGHT, TOP, BOTTOM = 62, 440, 18, 206


@dataclass(frozen=True, slots=True)
class Axis:
    """It runs from the first tick to the last. A tick may have no label."""

    title: str
    ticks: Sequence[tuple[float, str]]

    def share(self, value: float) -> float:
        low, high = self.ticks[0][0], self.ticks[-1][0]
        return min(1, max(0, (value - low) / (high - low)))


def counting(title: str, largest: float) -> Axis:
    """An axis from zero, in round steps."""
    power = 10 ** math.floor(math.log10(max(largest / 4, 1)))
    step = next(size * power for size in (1, 2, 5, 10) if 4 * size * power >= largest)
    steps = range(max(1, math.ceil(largest / step)) + 1)
    return Axis(title, [(n * step, _short(n * step)) for n in steps])


def lines(series: Mapping[str, Sequence[tuple[float, float]]], across: Axis, up: Axis) -> str:
    marks = []
    for name, points in series.items():
        placed = [(_x(across, x), _y(up, y)) for x, y in points]
        path = " ".join(f"{x},{y}" for x, y in placed)
        marks.append(f'<polyline class="{name}" points="{path}"/>')
        if 2 < len(placed) < 20:
            marks += [f'<circle class="{name}" cx="{x}" cy="{y}" r="3"/>' for x, y in placed]
    return _frame(across, up, marks)


def bars(series: Mapping[str, Sequence[int]], across: Axis, threshold: float | None = None) -> str:
    """Stacked counts of messages, in bars that divide the axis evenly."""
    stacks = list(zip(*series.values(), strict=True))
    up, width = counting("Messages", max(map(sum, stacks))), (RIGHT - LEFT) / len(stacks)
    marks = []
    for number, stack in enumerate(stacks):
        floor = float(BOTTOM)
        for name, count in zip(series, stack, strict=True):
            if count:
                height = max(BOTTOM - _y(up, count), 1.5)
                floor -= height
                marks.append(
                    f'<rect class="{name}" x="{LEFT + number * width + 1:.1f}" y="{floor:.1f}"'
                    f' width="{width - 2:.1f}" height="{height:.1f}">'
                    f"<title>{count} {name}</title></rect>"
                )
    if threshold is not None:
        x = _x(across, threshold)
        marks.append(f'<polyline class="guide" points="{x},{TOP - 8} {x},{BOTTOM}"/>')
        marks.append(f'<text x="{x + 5}" y="{TOP - 4}">spam from here</text>')
    return _frame(across, up, marks)


def _short(count: int) -> str:
    return f"{count / 1000:g}k" if count >= 1000 else str(count)


def _x(axis: Axis, value: float) -> float:
    return round(LEFT + (RIGHT - LEFT) * axis.share(value), 1)


def _y(axis: Axis, value: float) -> float:
    return round(BOTTOM - (BOTTOM - TOP) * axis.share(value), 1)


def _frame(across: Axis, up: Axis, marks: list[str]) -> str:
    def text(x: float, y: float, anchor: str, words: str, more: str = "") -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}"{more}>{escape(words)}</text>'

    parts = []
    for value, label in up.ticks:
        y = _y(up, value)
        parts.append(f'<line x1="{LEFT}" x2="{RIGHT}" y1="{y}" y2="{y}"/>')
        parts.append(text(LEFT - 6, y + 4, "end", label))
    parts += [
        text(_x(across, value), BOTTOM + 17, "middle", label) for value, label in across.ticks
    ]
    parts.append(text((LEFT + RIGHT) / 2, HEIGHT - 6, "middle", across.title))
    parts.append(text(-(TOP + BOTTOM) / 2, 12, "middle", up.title, ' transform="rotate(-90)"'))
    return (
        f'<svg class="chart" viewBox="0 0 {WIDTH} {HEIGHT}" role="img"'
        f' aria-label="{escape(up.title)} by {escape(across.title.lower())}">'
        f"{''.join(parts + marks)}</svg>"
    )
