"""From each recipient's verdict to one decision. Where they differ, nobody loses mail.

SMTP has one reply for all recipients, and a milter one header. So a message is refused only if
all would refuse it, and the copies that are not held are marked by the mildest verdict.
"""

from typing import NamedTuple

from bayesmilter.config import Settings
from bayesmilter.policy.personal import Personal
from bayesmilter.policy.recipients import RecipientPolicy, policy_for
from bayesmilter.policy.rules import Rules, Ruling
from bayesmilter.policy.scores import points
from bayesmilter.types import Action, Decision, Mail, Reading

# A refusal tells the sender, so neither one user's taste nor another filter's word causes it.
_NEVER_REFUSED = ("personal", "earlier-filter")


class _Wish(NamedTuple):
    """One recipient's verdict, and what is to be done for them unless all would refuse."""

    recipient: str
    ruling: Ruling
    points: float
    would_refuse: bool
    action: Action
    subject_prefix: str


def decide(
    opinion: Decision,
    mail: Mail,
    reading: Reading,
    personal: Personal | None,
    settings: Settings,
) -> Decision:
    """Applies the rules that outrank the model's opinion, then the actions configured for spam."""
    rules, wishes = Rules(opinion, reading, personal, settings), []
    for recipient in mail.recipients or ("",):
        policy = policy_for(recipient, settings)
        wishes.append(_wish(recipient, rules.ruling(policy), opinion.log_odds, policy, mail))

    held = tuple(wish.recipient for wish in wishes if wish.action == "divert")
    remaining = [wish for wish in wishes if wish.action != "divert"]
    mildest = min(remaining or wishes, key=_severity)
    verdict, reason, note = mildest.ruling
    if verdict != "spam" and reason == "score":
        # What is worth telling is why the others' copies differ.
        _, reason, note = max(wishes, key=_severity).ruling
    action: Action = "divert" if held else mildest.action
    if settings.policy.shadow:
        action, held = "deliver", ()
    elif all(wish.would_refuse for wish in wishes):
        action, held = "reject", ()
    elif any(wish.action == "defer" for wish in wishes):
        action, held = "defer", ()
    marked = verdict == "spam" and action in ("tag", "divert")
    prefixes = {wish.subject_prefix for wish in remaining if marked}
    prefix = "" if "" in prefixes else min(prefixes, default="")
    return Decision(verdict, reason, action, mildest.points, opinion.log_odds, held, note, prefix)


def _wish(
    recipient: str, ruling: Ruling, log_odds: float, policy: RecipientPolicy, mail: Mail
) -> _Wish:
    score = points(log_odds, ruling.verdict, policy.cost_ratio)
    if ruling.verdict != "spam":
        action = policy.on_failure if ruling.reason == "failure" else "deliver"
        return _Wish(recipient, ruling, score, False, action, "")
    by_score = ruling.reason in ("score", "recipient")
    past_band = by_score and policy.reject_score is not None and score >= policy.reject_score
    refusing = policy.action == "reject" or past_band or ruling.reason == "dmarc"
    may_refuse = not (mail.queued or policy.is_role_account or ruling.reason in _NEVER_REFUSED)
    may_hold = bool(recipient) and not (mail.truncated or mail.advisory or policy.is_role_account)
    would_refuse = refusing and may_refuse and not mail.advisory
    diverted = policy.action == "divert" and may_hold
    return _Wish(
        recipient,
        ruling,
        score,
        would_refuse,
        "divert" if diverted else "tag",
        policy.subject_prefix,
    )


def _severity(wish: _Wish) -> tuple[bool, float]:
    return wish.ruling.verdict == "spam", wish.points
