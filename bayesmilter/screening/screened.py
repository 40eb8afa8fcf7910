"""A message between its arrival and its record."""

from dataclasses import dataclass, field
from typing import Self

from bayesmilter import policy
from bayesmilter.config import Settings
from bayesmilter.mail import headers, subject_prefix
from bayesmilter.mail.edits import Edits
from bayesmilter.mail.message import Fields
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
    fields: Fields = field(default_factory=dict)
    from_field: str = ""
    """As a reader sees it, with the display name."""
    seal: str = ""
    other_filter: bool | None = None
    seconds: float = 0

    @classmethod
    def on_arrival(cls, mail: Mail) -> Self:
        unscanned = Decision("unscanned", "too-large" if mail.truncated else "failure")
        sender = mail.sender if mail.has_envelope else None
        evidence = Evidence(mail.client, sender, mail.recipients, origin=mail.client)
        return cls(mail, unscanned, evidence=evidence)

    def edits(self, settings: Settings, prefix: str = "") -> Edits:
        mail, decision, results = self.mail, self.decision, self.evidence.results
        probability = policy.probability(decision.log_odds)
        subject = self.fields["subject"][0] if "subject" in self.fields else None
        written = subject_prefix.as_written(prefix, subject or "") if prefix else ""
        if subject and subject.startswith(written):
            written = ""
        note = subject_prefix.note(written, subject) if written else ""
        fields = [headers.own_field(decision, probability, self.scan_id, note + self.seal)]
        if written and subject is None:
            fields.append(("Subject", written.strip()))
        if not settings.policy.shadow:
            fields = headers.spam_fields(decision) + fields
            fields += headers.authentication_results(settings.hostname, results)
        confirmed = results if mail.after_milters else None
        return Edits(
            fields, settings.hostname, settings.policy.shadow, mail.own_hops, confirmed, written
        )
