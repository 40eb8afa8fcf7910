"""What each check is given to work with."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from bayesmilter.checks.resolver import Question, Records, Resolver
from bayesmilter.checks.signatures import SignedMessage
from bayesmilter.config import Settings
from bayesmilter.errors import DnsError
from bayesmilter.mail import links
from bayesmilter.mail.addresses import domain_of
from bayesmilter.mail.domains import registered_domain
from bayesmilter.mail.message import Parsed
from bayesmilter.types import Evidence


@dataclass(eq=False)
class Inquiry:
    """`author` is the From address. It is empty unless that field occurs once.

    `is_known` says whether the site's users have written to an address, used a Message-ID or
    gone by a name.
    """

    message: Parsed
    author: str
    evidence: Evidence
    settings: Settings
    resolver: Resolver
    is_known: Callable[[str, str], bool] = lambda kind, value: False
    answers: dict[Question, Records | None] = field(default_factory=dict)
    unanswered: set[Question] = field(default_factory=set)

    def records(self, name: str, kind: str) -> Records:
        """Never waits. If the answer has yet to come, the check is run again once it has."""
        question = name, kind
        if question not in self.answers:
            if (cached := self.resolver.cached(name, kind)) is None:
                self.unanswered.add(question)
                raise DnsError(f"no answer yet for {name}")
            self.answers[question] = cached
        if (records := self.answers[question]) is None:
            raise DnsError(f"no answer for {name}")
        return records

    def texts(self, name: str) -> list[bytes]:
        return self.records(name, "TXT")

    def is_aligned(self, domain: str) -> bool:
        """Whether a domain has the same owner as the author's (RFC 7489 section 3.1)."""
        if not (domain and self.author_domain):
            return False
        return registered_domain(domain) == registered_domain(self.author_domain)

    @cached_property
    def author_domain(self) -> str:
        return domain_of(self.author)

    @cached_property
    def link_hosts(self) -> list[str]:
        return links.link_hosts(self.message)

    @cached_property
    def signed(self) -> SignedMessage:
        return SignedMessage(self.message)
