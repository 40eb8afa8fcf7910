"""What a set of reports amounts to. Votes come oldest first."""

from collections.abc import Iterable, Sequence

from bayesmilter.store.reports import Vote
from bayesmilter.types import ADMIN_SOURCES, AUTOMATIC_SOURCES, USER_SOURCES, Label, Report

JUNKINGS_FOR_A_VERDICT = 2


def prevailing(votes: Sequence[Vote]) -> Vote | None:
    """The vote by which one message is taught, if any.

    The admin's word sets aside all before it. After that each user's latest word counts, and
    users who disagree cancel each other. The filter's own opinion counts only if nobody has one.
    """
    admin: Vote | None = None
    users: dict[str, Vote] = {}
    for vote in votes:
        if vote.source in ADMIN_SOURCES:
            admin, users = vote, {}
        elif vote.source in USER_SOURCES:
            users[vote.reporter] = vote
    counting = [vote for vote in users.values() if not vote.waiting]
    if len({vote.label for vote in counting}) == 1:
        return counting[0]
    if admin or users:
        return admin
    automatic = [vote for vote in votes if not vote.waiting]
    return min(automatic, key=lambda vote: AUTOMATIC_SOURCES.index(vote.source), default=None)


def is_repeat(report: Report, votes: Sequence[Vote]) -> bool:
    """Whether the same party has already said this about the message."""
    if report.source in ADMIN_SOURCES:
        said = [vote for vote in votes if vote.source in ADMIN_SOURCES][-1:]
        ruling = prevailing(votes)
        return bool(said and ruling and said[0].label == ruling.label == report.label)
    if report.source in USER_SOURCES:
        said = [v for v in votes if v.source in USER_SOURCES and v.reporter == report.user]
        return bool(said) and said[-1].label == report.label
    return any(vote.source == report.source or report.source == "self" for vote in votes)


def personal_verdicts(votes: Iterable[Vote]) -> dict[tuple[str, str], Label]:
    """By user and verified author. A waiting report counts here: it affects only its maker."""
    latest = {(vote.reporter, vote.identity): vote for vote in votes}
    verdicts: dict[tuple[str, str], Label] = {}
    junkings: dict[tuple[str, str], int] = {}
    for vote in sorted(latest.values()):
        pair = vote.reporter, vote.author
        junkings[pair] = junkings.get(pair, 0) + 1 if vote.label == "spam" else 0
        if vote.label == "ham" or junkings[pair] >= JUNKINGS_FOR_A_VERDICT:
            verdicts[pair] = vote.label
    return verdicts
