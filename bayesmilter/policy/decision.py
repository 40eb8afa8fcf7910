"""Turns a score into a decision. Where recipients' interests differ, nobody loses mail."""

import math

from bayesmilter.config.learning import Classifier
from bayesmilter.config.policy import AccessList
from bayesmilter.config.senders import Sender
from bayesmilter.config.settings import Settings
from bayesmilter.config.values import within
from bayesmilter.policy.personal import Personal, personal_verdict
from bayesmilter.types import Action, Decision, Mail, Reading, Verdict

UNSURE_LOG_ODDS = math.log(10)
SPAM_POINTS = 5.0
ROLE_ACCOUNTS = ("postmaster", "abuse")  # RFC 2142

REASONS = {
    "score": "The score decided.",
    "personal": "A personal verdict decided: a recipient has junked or rescued this sender's mail.",
    "outbound": "It is outbound mail, which is never junked.",
    "gtube": "It holds the GTUBE test string, which is always spam.",
    "allow-list": "It matches the allow list.",
    "deny-list": "It matches the deny list.",
    "failure": "It could not be scanned. The log has the cause.",
    "too-large": "It was larger than limits.message_bytes, and was not scanned.",
}


def probability(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2


def judge(log_odds: float, ready: bool, classifier: Classifier) -> Verdict:
    """The verdict that minimises risk at the configured cost ratio."""
    if not ready:
        return "untrained"
    if log_odds > math.log(classifier.cost_ratio):
        return "spam"
    return "unsure" if log_odds > UNSURE_LOG_ODDS else "ham"


def points(log_odds: float, verdict: Verdict, classifier: Classifier) -> float:
    """The score in SpamAssassin's manner: 5.0 or more exactly when the verdict is spam."""
    if verdict in ("untrained", "unscanned"):
        return 0.0
    value = round(SPAM_POINTS + log_odds - math.log(classifier.cost_ratio), 1)
    return max(SPAM_POINTS, value) if verdict == "spam" else max(0.0, min(value, 4.9))


def decide(
    opinion: Decision, mail: Mail, reading: Reading, personal: Personal | None, settings: Settings
) -> Decision:
    """Applies the rules that outrank the model's opinion, then the action configured for spam."""
    ruling = _ruling(reading, settings)
    verdict, reason = ruling or (opinion.verdict, opinion.reason)
    junked = list(mail.recipients) if verdict == "spam" else []

    if not ruling and personal and mail.recipients:
        wishes = {
            recipient: personal_verdict(personal, settings.users.canonical(recipient), reading)
            for recipient in mail.recipients
        }
        wanted = [r for r in mail.recipients if (wishes[r] or verdict) == "spam"]
        if wanted != junked:
            junked, reason = wanted, "personal"
            if len(junked) == len(mail.recipients):
                verdict = "spam"
            elif verdict == "spam":
                verdict = "ham"

    action, held = _action(mail, verdict, reason, junked, settings)
    score = points(opinion.log_odds, verdict, settings.classifier)
    return Decision(verdict, reason, action, score, opinion.log_odds, held)


def _action(
    mail: Mail, verdict: Verdict, reason: str, junked: list[str], settings: Settings
) -> tuple[Action, tuple[str, ...]]:
    if settings.policy.shadow:
        return "deliver", ()
    if reason == "failure":
        return settings.policy.on_failure, ()
    exposed = tuple(r for r in junked if not _is_role_account(r, settings))
    if settings.policy.action == "divert" and exposed and not mail.truncated:
        return "divert", exposed
    # A refusal tells the sender, so one user's taste in senders is never the cause of it.
    unanimous = verdict == "spam" and len(exposed) == len(mail.recipients) and reason != "personal"
    if settings.policy.action == "reject" and unanimous and not mail.queued:
        return "reject", ()
    return ("tag" if verdict == "spam" else "deliver"), ()


def _ruling(reading: Reading, settings: Settings) -> tuple[Verdict, str] | None:
    evidence = reading.evidence
    client, signers = evidence.client, evidence.passed("dkim")
    if client.authenticated or within(client.address, settings.policy.outbound_networks):
        return "ham", "outbound"
    if reading.gtube:
        return "spam", "gtube"
    # Anyone can write any From or envelope sender, so only a signed one earns an allowance.
    if _listed(settings.allow, client.address, signers, [reading.verified_author]):
        return "ham", "allow-list"
    senders = [(evidence.sender or "").lower(), reading.summary.author]
    if _listed(settings.deny, client.address, signers, senders):
        return "spam", "deny-list"
    return None


def _listed(entries: AccessList, address: str, signers: list[str], senders: list[str]) -> bool:
    return bool(entries.networks or entries.dkim_domains or entries.senders) and (
        within(address, entries.networks)
        or any(_in_domain(s, domain) for domain in entries.dkim_domains for s in signers)
        or any(_is_sender(s, entry) for entry in entries.senders for s in senders if s)
    )


def _is_sender(sender: str, entry: Sender) -> bool:
    if not entry.local:
        return _in_domain(sender.rpartition("@")[2], entry.domain)
    return sender == str(entry)


def _in_domain(name: str, domain: str) -> bool:
    return name == domain or name.endswith(f".{domain}")


def _is_role_account(recipient: str, settings: Settings) -> bool:
    local = recipient.lower().partition("@")[0].strip('"')
    for delimiter in settings.users.delimiters:
        local = local.partition(delimiter)[0]
    return local in ROLE_ACCOUNTS
