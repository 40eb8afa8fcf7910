"""DNS look-ups, cached and under a deadline. Concurrent askers share one query."""

import asyncio
import ipaddress
import re
import time
from collections import OrderedDict
from functools import cached_property
from typing import Any

import dns.asyncresolver
import dns.exception
import dns.name
import dns.nameserver
import dns.resolver

from bayesmilter.config.checks import Dns
from bayesmilter.errors import DnsError

MAX_CACHED = 10_000
MAX_TTL = 3600
ABSENCE_TTL = 300
FAILURE_SECONDS = 10

# Postfix refuses an XCLIENT name unless it is like this.
_LABEL = r"(?!-)[\w-]{1,63}(?<!-)"
_HOST_NAME = re.compile(rf"(?=.{{1,253}}$)(?:{_LABEL}\.)*(?=[a-zA-Z]){_LABEL}", re.ASCII)

Question = tuple[str, str]
"""A name and a type of record."""
Records = list[Any]
"""TXT gives bytes. A and AAAA give an address, and the other types a host name, as strings."""
Asking = asyncio.Task[Records | str]
"""Ends with the records, or with why there is no answer."""


class Resolver:
    def __init__(self, settings: Dns) -> None:
        self._settings = settings
        self._cache: OrderedDict[Question, tuple[float, Records]] = OrderedDict()
        self._asking: dict[Question, Asking] = {}

    @cached_property
    def _resolver(self) -> dns.asyncresolver.Resolver:
        servers = self._settings.servers
        resolver = dns.asyncresolver.Resolver(configure=not servers)
        if servers:
            resolver.nameservers = [dns.nameserver.Do53Nameserver(s.host, s.port) for s in servers]
        resolver.use_edns(0, payload=1232)
        resolver.timeout = self._settings.seconds / 2
        return resolver

    def cached(self, name: str, kind: str) -> Records | None:
        """The records, if they are known without asking."""
        known = self._cache.get((name.lower(), kind))
        return known[1] if known and known[0] > time.monotonic() else None

    def ask(self, name: str, kind: str) -> Asking:
        """Others may be waiting for the same task, so it must not be cancelled."""
        key = (name.lower(), kind)
        if key not in self._asking:
            self._asking[key] = asyncio.create_task(self._query(*key))
        return self._asking[key]

    async def records(self, name: str, kind: str) -> Records:
        """The records, or none if the name has none. Raises DnsError if that is not known."""
        if (known := self.cached(name, kind)) is not None:
            return known
        answer = await asyncio.shield(self.ask(name, kind))
        if isinstance(answer, str):
            raise DnsError(answer)
        return answer

    async def _query(self, name: str, kind: str) -> Records | str:
        """A failure is shared for a while longer."""
        question = name, kind
        try:
            records, seconds = await self._look_up(name, kind)
        except Exception as error:  # A sender's malformed answer must not get mail past the scan.
            asyncio.get_running_loop().call_later(FAILURE_SECONDS, self._asking.pop, question)
            return f"no answer for {name} {kind}: {type(error).__name__}"
        del self._asking[question]
        if seconds:
            self._cache[question] = time.monotonic() + seconds, records
            self._cache.move_to_end(question)
        if len(self._cache) > MAX_CACHED:
            self._cache.popitem(last=False)
        return records

    async def _look_up(self, name: str, kind: str) -> tuple[Records, float]:
        """The records, and for how many seconds they hold (RFC 2308 for their absence)."""
        try:
            parsed = dns.name.from_text(name)
        except (dns.exception.DNSException, ValueError):
            return [], 0
        try:
            answer = await self._resolver.resolve(
                parsed, kind, lifetime=self._settings.seconds, raise_on_no_answer=False
            )
        except dns.resolver.NXDOMAIN as absent:
            response = absent.kwargs["responses"][parsed]
            return [], min(response.resolve_chaining().minimum_ttl, ABSENCE_TTL)
        records = [_value(record, kind) for record in answer]
        return records, min(answer.expiration - time.time(), MAX_TTL if records else ABSENCE_TTL)

    async def client_names(self, address: str) -> tuple[str, str]:
        """A client's forward-confirmed and reverse names, as XCLIENT spells them."""
        if address.startswith("127.") or address == "::1":
            return "[UNAVAILABLE]", "[UNAVAILABLE]"
        ip = ipaddress.ip_address(address)
        reverse = "[TEMPUNAVAIL]"
        try:
            pointers = await self.records(ip.reverse_pointer, "PTR")
            reverse = pointers[0] if pointers else ""
            if not _HOST_NAME.fullmatch(reverse):
                return "[UNAVAILABLE]", "[UNAVAILABLE]"
            forward = await self.records(reverse, "A" if ip.version == 4 else "AAAA")
        except DnsError:
            return "[TEMPUNAVAIL]", reverse
        confirmed = any(ipaddress.ip_address(record) == ip for record in forward)
        return reverse if confirmed else "[UNAVAILABLE]", reverse


def _value(record: Any, kind: str) -> bytes | str:
    if kind == "TXT":
        return b"".join(record.strings)
    if kind in ("A", "AAAA"):
        return str(record.address)
    return str((record.exchange if kind == "MX" else record.target).to_text(omit_final_dot=True))
