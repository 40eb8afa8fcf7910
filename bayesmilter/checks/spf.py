"""SPF (RFC 7208), by pyspf on our own resolver."""

import re
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Any

import spf

from bayesmilter.checks.inquiry import Inquiry
from bayesmilter.config.senders import ascii_domain
from bayesmilter.errors import DnsError
from bayesmilter.mail.addresses import domain_of
from bayesmilter.policy import is_outbound
from bayesmilter.types import CheckResult

_DOMAIN = re.compile(r"(?=.{1,253}$)[\w-]{1,63}(?:\.[\w-]{1,63})+", re.ASCII)
_FIXED_MECHANISM = re.compile(r"[-+~?]?(?:all|ip[46]:[0-9a-f:./]{1,50})")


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
        return [(0, host) for host in records] if kind == "MX" else records

    def dns_txt(self, name: str) -> list[Any]:
        return self.dns(name, "TXT")

    def validate_mechanism(self, mechanism: str) -> Any:
        """A large sender's records list dozens of networks, which mean the same in any record."""
        if _FIXED_MECHANISM.fullmatch(mechanism):
            return _validated(mechanism)
        return super().validate_mechanism(mechanism)

    def cidrmatch(self, addresses: list[str], prefix: int) -> bool:
        try:
            networks = [_network(address, prefix) for address in addresses]
        except ValueError as error:
            raise spf.PermError(str(error)) from None
        return any(self.ipaddr in network for network in networks)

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


@lru_cache(maxsize=2000)
def _validated(mechanism: str) -> Any:
    return spf.query("127.0.0.1", "", "").validate_mechanism(mechanism)


@lru_cache(maxsize=2000)
def _network(address: str, prefix: int) -> IPv4Network | IPv6Network:
    return ip_network((address, prefix), strict=False)
