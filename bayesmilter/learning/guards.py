"""Keeps one user from spoiling the shared model, by making their reports wait for the admin."""

from collections.abc import Sequence

from bayesmilter.config.learning import Learning
from bayesmilter.store.reports import Vote
from bayesmilter.types import DAY

REASONS: dict[str, str] = {
    "harmful": "Learning them would make the filter worse for other users.",
    "bulk": "More than learning.bulk_move were moved within ten minutes.",
    "cap": "They are past learning.daily_cap.",
    "surprising": "Many of them look like good mail.",
}
"""Why reports wait. Only an older version gave the last reason."""

BULK_SECONDS = 600
"""Reports this close together are one move, though they may arrive in several passes."""
SURPRISE_LOG_ODDS = -2.75
"""Spam that gets through scores near the middle. A report of mail below this is a surprise."""
SURPRISES_ALLOWED = 10
SURPRISE_SECONDS = 30 * DAY


def reasons_to_wait(
    earlier: Sequence[Vote], new: Sequence[Vote], settings: Learning
) -> dict[int, str]:
    """Why each of one user's votes must wait, by sequence number. Earlier ones can be recalled.

    `earlier` are the user's unapproved votes of the last SURPRISE_SECONDS.
    """
    now = new[0].at
    reasons: dict[int, str] = {}
    surprises = [vote for vote in (*earlier, *new) if vote.surprising]
    if len(surprises) > SURPRISES_ALLOWED and any(vote.surprising for vote in new):
        reasons |= {vote.sequence: "surprising" for vote in surprises}
    move = [vote for vote in (*earlier, *new) if vote.at > now - BULK_SECONDS]
    if len(move) > settings.bulk_move:
        reasons |= {vote.sequence: "bulk" for vote in move}
    today = [
        v for v in (*earlier, *new) if v.at > now - DAY and not (v.waiting or v.sequence in reasons)
    ]
    reasons |= {v.sequence: "cap" for v in today[settings.daily_cap :] if v.at == now}
    return reasons
