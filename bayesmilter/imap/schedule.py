"""Which accounts to read next, when a server has more than can be read in one poll.

Most logins go to the accounts in which something has lately happened. The others go to those that
have waited longest, so that a quiet account is read at a fixed interval however busy the rest are.
"""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass

from bayesmilter.imap.accounts import Account
from bayesmilter.types import DAY

COOLING_SECONDS = 600
"""An account that has been quiet for n times this long is read n + 1 times more rarely."""
LONGEST_WAIT = 900
ONE_IN = 3
"""One login in this many goes to the account that has waited longest."""


@dataclass(slots=True, eq=False)
class Turn:
    """Times are monotonic. `read` is None until the account's first pass."""

    account: Account
    owner: str
    active: float = -DAY
    read: float | None = None
    retried: float = -DAY
    failures: int = 0
    running: bool = False

    def waited(self, now: float) -> float:
        return DAY if self.read is None else now - self.read

    def is_due(self, now: float) -> bool:
        # Dovecot slows every login from an address after a failed one, so failures back off.
        poll = self.account.server.poll_seconds
        backoff = min(poll * 2 ** min(self.failures, 20), LONGEST_WAIT)
        return not self.running and self.waited(now) >= max(poll, backoff)

    def urgency(self, now: float) -> float:
        return self.waited(now) / (1 + (now - self.active) / COOLING_SECONDS)


class Schedule:
    def __init__(self, logins_per_second: float) -> None:
        self._rate = logins_per_second
        self._allowance = 0.0
        self._counted_at: float | None = None
        self._logins = 0

    def choose(self, turns: Iterable[Turn], now: float, room: int) -> list[Turn]:
        """At most `room`. First passes take what room is left, and are not held to the rate."""
        elapsed = 1 if self._counted_at is None else now - self._counted_at
        self._allowance = min(self._allowance + self._rate * elapsed, max(self._rate, 1))
        self._counted_at = now
        due = [turn for turn in turns if turn.is_due(now)]
        known = [turn for turn in due if turn.read is not None]
        chosen: list[Turn] = []
        while known and self._allowance >= 1 and len(chosen) < room:
            self._allowance -= 1
            self._logins += 1
            measure = Turn.urgency if self._logins % ONE_IN else Turn.waited
            chosen.append(_first(known, [measure(turn, now) for turn in known]))
        new = (turn for turn in due if turn.read is None)
        return chosen + heapq.nlargest(room - len(chosen), new, key=lambda turn: turn.active)


def _first(turns: list[Turn], measures: list[float]) -> Turn:
    return turns.pop(measures.index(max(measures)))
