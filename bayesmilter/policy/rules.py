"""The verdict for one recipient. The first rule that applies decides, and the score is the last."""

from typing import NamedTuple

from bayesmilter.config import Settings
from bayesmilter.mail.addresses import domain_of
from bayesmilter.policy.lists import Senders, is_outbound, proof_unavailable
from bayesmilter.policy.personal import Personal, personal_verdict
from bayesmilter.policy.recipients import RecipientPolicy
from bayesmilter.policy.scores import judge_at
from bayesmilter.types import Decision, Reading, Verdict


class Ruling(NamedTuple):
    verdict: Verdict
    reason: str
    note: str = ""


class Rules:
    """`opinion` is what the model says at the site's threshold, or that the scan failed."""

    def __init__(
        self, opinion: Decision, reading: Reading, personal: Personal | None, settings: Settings
    ) -> None:
        self._opinion = opinion
        self._reading = reading
        self._personal = personal
        self._settings = settings
        self._senders = Senders(reading, settings)

    def ruling(self, policy: RecipientPolicy) -> Ruling:
        if is_outbound(self._reading.evidence, self._settings):
            return Ruling("ham", "outbound")
        if not policy.filter:
            return Ruling("ham", "opt-out", f"Mail for {policy.user} is not filtered.")
        if self._reading.gtube:
            return Ruling("spam", "gtube")
        unproven = ""
        for allow, deny in policy.lists:
            if entry := self._senders.allowed(allow):
                return Ruling("ham", "allow-list", f"The allow list has {entry}.")
            if entry := self._senders.denied(deny):
                return Ruling("spam", "deny-list", f"The deny list has {entry}.")
            unproven = unproven or self._senders.unproven(allow)
        ruling = self._unlisted(policy, bool(unproven))
        if unproven:
            lack = (
                f"The allow list has {unproven}, but neither DKIM nor SPF proves the From address."
            )
            return ruling._replace(note=f"{lack} {ruling.note}".strip())
        return ruling

    def _unlisted(self, policy: RecipientPolicy, names_an_allowed_sender: bool) -> Ruling:
        reading, evidence = self._reading, self._reading.evidence
        refused = self._settings.dmarc.reject and evidence.outcome("dmarc-policy") == "p-reject"
        if refused and evidence.outcome("arc") != "temperror" and not reading.verified_author:
            return Ruling("spam", "dmarc")
        ruling = self._by_score(policy)
        if self._personal and (wish := personal_verdict(self._personal, policy.user, reading)):
            differs = (wish == "spam") != (ruling.verdict == "spam")
            return Ruling(wish, "personal") if differs else ruling
        if ruling.verdict != "spam":
            return ruling
        standings = {evidence.outcome("correspondent"), evidence.outcome("reply")}
        if "proven" in standings:
            return Ruling("ham", "correspondent")
        in_doubt = proof_unavailable(evidence, domain_of(reading.summary.author))
        if in_doubt and (names_an_allowed_sender or "temperror" in standings):
            return Ruling("unsure", "dns-failure")
        return ruling

    def _by_score(self, policy: RecipientPolicy) -> Ruling:
        opinion = self._opinion
        flagged = self._reading.evidence.outcome("earlier-filter") == "spam"
        if opinion.verdict == "untrained" and flagged:
            return Ruling("spam", "earlier-filter")
        if opinion.verdict not in ("untrained", "unscanned"):
            verdict = judge_at(opinion.log_odds, policy.cost_ratio)
            if verdict != opinion.verdict:
                note = f"The cost ratio for {policy.user} is {policy.cost_ratio:g}."
                return Ruling(verdict, "recipient", note)
        return Ruling(opinion.verdict, opinion.reason)
