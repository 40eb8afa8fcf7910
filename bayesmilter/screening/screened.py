"""A message between its arrival and its record."""

from dataclasses import dataclass, field
from typing import Self

from bayesmilter import policy
from bayesmilter.config import Settings
from bayesmilter.mail import headers
from bayesmilter.mail.edits import Edits
from bayesmilter.screening.assess import Assessment
from bayesmilter.store.columns import new_id
from bayesmilter.types import Decision, Evidence, Mail, Summary

_UNREAD, _UNCHECKED = Summary(""), Evidence()


@dataclass(slots=True)
class Screened:
    """What has been found out so far. `assessment` is None unless the scan succeeded."""

    mail: Mail
    decision: Decision
    scan_id: str = field(default_factory=new_id)
    summary: Summary = _UNREAD
    evidence: Evidence = _UNCHECKED
    assessment: Assessment | None = None
    from_field: str = ""
    """As a reader sees it, with the display name."""
    seal: str = ""
    other_filter: bool | None = None
    seconds: float = 0

    @classmethod
    def on_arrival(cls, mail: Mail) -> Self:
        unscanned = Decision("unscanned", "too-large" if mail.truncated else "failure")
        return cls(mail, unscanned, evidence=Evidence(mail.client, mail.sender, mail.recipients))

    def edits(self, settings: Settings) -> Edits:
        mail, decision, results = self.mail, self.decision, self.evidence.results
        probability = policy.probability(decision.log_odds)
        fields = [headers.own_field(decision, probability, self.scan_id, self.seal)]
        if not settings.policy.shadow:
            fields = headers.spam_fields(decision) + fields
            fields += headers.authentication_results(settings.hostname, results)
        confirmed = results if mail.after_milters else None
        return Edits(fields, settings.hostname, settings.policy.shadow, mail.traced, confirmed)
