"""What each check is given to work with."""

from typing import NamedTuple

from bayesmilter.checks.resolver import Resolver
from bayesmilter.config import Settings
from bayesmilter.mail.message import Parsed
from bayesmilter.types import Evidence


class Inquiry(NamedTuple):
    """`author` is the From address. It is empty unless that field occurs once."""

    message: Parsed
    author: str
    evidence: Evidence
    settings: Settings
    resolver: Resolver

    @property
    def seconds(self) -> float:
        """A sender whose DNS is slow must not be able to use up the scan's time."""
        return min(self.settings.dns.seconds, self.settings.policy.scan_seconds / 2)
