"""A message between its scan and its end."""

from dataclasses import dataclass, field

from bayesmilter.config.policy import Users
from bayesmilter.screening.assess import Assessment
from bayesmilter.store.columns import new_id
from bayesmilter.store.history import Scan
from bayesmilter.types import Action, Decision, Mail, Signature, Summary


@dataclass(slots=True)
class Screened:
    """The front end carries out `decision`, then calls `Screener.finish`."""

    mail: Mail
    decision: Decision
    scan_id: str = field(default_factory=new_id)
    assessment: Assessment | None = None
    signatures: list[Signature] = field(default_factory=list)
    seal: str = ""
    other_filter: bool | None = None
    seconds: float = 0

    @property
    def remaining(self) -> list[str]:
        """The recipients whose copies go on to Postfix."""
        held = set(self.decision.held)
        return [r for r in self.mail.recipients if r not in held]

    def record(self, queue_id: str, action: Action, users: Users) -> Scan:
        """Without the evidence, which the recorder adds."""
        mail, decision, found = self.mail, self.decision, self.assessment
        summary = found.reading.summary if found else Summary("")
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
