"""A message between its arrival and its record."""

from dataclasses import dataclass, field
from typing import Self

from bayesmilter import policy
from bayesmilter.config import Settings
from bayesmilter.config.policy import Users
from bayesmilter.mail import headers
from bayesmilter.mail.edits import Edits
from bayesmilter.screening.assess import Assessment
from bayesmilter.store.columns import new_id
from bayesmilter.store.history import Scan
from bayesmilter.types import Action, Decision, Evidence, Mail, Summary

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

    def record(self, queue_id: str, action: Action, users: Users) -> Scan:
        """Without the tokens, which the recorder adds."""
        mail, decision, summary = self.mail, self.decision, self.summary
        return Scan(
            id=self.scan_id,
            queue_id=queue_id,
            message_id=summary.message_id,
            verdict=decision.verdict,
            reason=decision.reason,
            action=action,
            points=decision.points,
            log_odds=decision.log_odds,
            other_filter=self.other_filter,
            client=mail.client.address,
            sender=mail.sender,
            author=summary.author,
            identity=summary.identity,
            subject=summary.subject,
            recipients=mail.recipients,
            users=tuple(map(users.canonical, mail.recipients)),
        )
