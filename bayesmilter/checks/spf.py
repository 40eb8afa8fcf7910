"""SPF (RFC 7208), by pyspf on our own resolver."""

import re
from contextlib import suppress
from typing import Any

import spf

from bayesmilter.checks.inquiry import Inquiry
from bayesmilter.config.senders import ascii_domain
from bayesmilter.errors import DnsError
from bayesmilter.mail.addresses import domain_of
from bayesmilter.policy import is_outbound
from bayesmilter.types import CheckResult

_DOMAIN = re.compile(r"(?=.{1,253}$)[\w-]{1,63}(?:\.[\w-]{1,63})+", re.ASCII)


class _Query(spf.query):  # type: ignore[misc]
    def __init__(self, inquiry: Inquiry, sender: str) -> None:
        origin = inquiry.evidence.origin
        super().__init__(origin.address, sender, origin.helo)
        self._inquiry = inquiry

    def dns(self, name: str, kind: str, ignore_void: bool = False) -> list[Any]:
        try:
            records = self._inquiry.records(str(name).rstrip("."), kind)
        except DnsError as error:
            raise spf.TempError(str(error)) from None
        if not (records or ignore_void):
            self.void_lookups += 1
            if self.void_lookups > spf.MAX_VOID_LOOKUPS:  # RFC 7208 section 4.6.4
                raise spf.PermError("too many names without records")
        return [_value(record, kind) for record in records]

    def validated_ptrs(self) -> list[str]:
        """RFC 7208 section 5.5: here a name whose look-up fails is passed over."""
        names = []
        for name in self.dns_ptr(self.i)[: spf.MAX_PTR]:
            with suppress(spf.TempError):
                if self.cidrmatch(self.dns_a(name, self.A), self.cidrmax):
                    names.append(name)
        return names

    def get_explanation(self, _: str) -> None:
        """Nobody is shown the text, so it is not worth a look-up."""


def check(inquiry: Inquiry) -> list[CheckResult]:
    evidence, settings = inquiry.evidence, inquiry.settings
    if not (settings.verifies_spf and evidence.origin.address) or evidence.sender is None:
        return []
    if is_outbound(evidence, settings):
        return []
    # RFC 7208 section 2.4: a bounce is checked under the name in the greeting.
    local = evidence.sender.rpartition("@")[0] or "postmaster"
    domain = domain_of(evidence.sender) if evidence.sender else ascii_domain(evidence.origin.helo)
    if not _DOMAIN.fullmatch(domain):
        return [CheckResult("spf", "none")]
    try:
        outcome = _Query(inquiry, f"{local.replace('@', '')}@{domain}").check()[0]
    except Exception:  # pyspf lets AssertionError, ValueError and others escape.
        outcome = "permerror"
    return [CheckResult("spf", outcome, domain, outcome == "pass" and inquiry.is_aligned(domain))]


def _value(record: Any, kind: str) -> Any:
    if kind == "TXT":
        return record.strings
    if kind == "MX":
        return record.preference, record.exchange.to_text()
    return record.target.to_text(omit_final_dot=True) if kind == "PTR" else record.address
