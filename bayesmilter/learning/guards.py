"""Why a report waits for the admin, and the limits on one user's reports that the admin can set."""

from collections.abc import Sequence

from bayesmilter.config.learning import Learning
from bayesmilter.store.reports import Vote
from bayesmilter.types import USER_SOURCES, Source

REASONS: dict[str, str] = {
    "harmful": "Learning them would make the filter worse for other users.",
    "bulk": "More than learning.bulk_move were moved within ten minutes.",
    "cap": "They are past learning.daily_cap.",
    "surprising": "Many of them look like good mail.",
}
"""Why reports wait. Only an older version gave the last reason."""

GUARDED_SOURCES: tuple[Source, ...] = (*USER_SOURCES, "answered", "trap")
BULK_SECONDS = 600
"""Reports this close together are one move, though they may arrive in several passes."""


def over_the_limits(
    earlier: Sequence[Vote], new: Sequence[Vote], settings: Learning
) -> dict[int, str]:
    """Why each of one user's votes must wait, by sequence number. Earlier ones can be recalled.

    `earlier` are the user's unapproved votes of the last day.
    """
    now, votes = new[0].at, [*earlier, *new]
    reasons: dict[int, str] = {}
    move = [vote for vote in votes if vote.at > now - BULK_SECONDS]
    if settings.bulk_move and len(move) > settings.bulk_move:
        reasons |= {vote.sequence: "bulk" for vote in move}
    if settings.daily_cap:
        counting = [vote for vote in votes if not (vote.waiting or vote.sequence in reasons)]
        excess = counting[settings.daily_cap :]
        reasons |= {vote.sequence: "cap" for vote in excess if vote.sequence >= new[0].sequence}
    return reasons
