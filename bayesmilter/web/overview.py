"""The page that answers "is it working?"."""

from datetime import date, timedelta

from starlette.responses import Response

from bayesmilter.admin import status
from bayesmilter.admin.history import recent_tallies
from bayesmilter.policy import SPAM_POINTS
from bayesmilter.store import history
from bayesmilter.web import charts
from bayesmilter.web.request import PageRequest

_SERIES = ("ham", "unsure", "spam", "other")


def overview(request: PageRequest) -> Response:
    now, tallies = status.current(request.site), recent_tallies(request.site)
    days = [date.today() - timedelta(back) for back in reversed(range(status.RECENT_DAYS))]
    daily = {name: [0] * len(days) for name in _SERIES}
    scores = {name: [0] * (history.TOP_POINTS + 1) for name in _SERIES[:3]}
    for hour, verdict, points, messages in tallies:
        if (day := date.fromtimestamp(hour * 3600)) in days:
            daily.get(verdict, daily["other"])[days.index(day)] += messages
        if verdict in scores:
            scores[verdict][points] += messages
    labels = [(n + 0.5, f"{days[n].day} {days[n]:%b}") for n in range(1, len(days), 3)]
    by_day = charts.Axis("Day", [(0, ""), *labels, (len(days), "")])
    steps = [(n, str(n)) for n in range(0, history.TOP_POINTS, 5)]
    top = [(history.TOP_POINTS, f"{history.TOP_POINTS}+"), (history.TOP_POINTS + 1, "")]
    return request.page(
        "overview",
        status=now,
        days=status.RECENT_DAYS,
        faults=request.http.app.state.metrics.faults(),
        volume=charts.bars(daily, by_day),
        histogram=charts.bars(scores, charts.Axis("X-Spam-Score", steps + top), SPAM_POINTS),
    )
