"""What the proxy and the milter are given to work with."""

from dataclasses import dataclass, field
from typing import Protocol

from bayesmilter.frontends.budget import Budget
from bayesmilter.screening.metrics import Metrics
from bayesmilter.screening.screener import Screener


class Stoppable(Protocol):
    def stop(self) -> None: ...


@dataclass(slots=True)
class FrontEnd:
    screener: Screener
    budget: Budget
    metrics: Metrics
    sessions: set[Stoppable] = field(default_factory=set)
    """A session stays here until its last message is settled."""
    fingerprint: str = ""
    """Of the settings, while all that they say is in force."""
