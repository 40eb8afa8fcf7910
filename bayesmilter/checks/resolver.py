"""DNS look-ups, cached and under a deadline. Concurrent askers share one query."""

import asyncio
import ipaddress
import math
import re
import time
from functools import cached_property
from typing import Any

import dns.asyncresolver
import dns.exception
import dns.name
import dns.nameserver
import dns.resolver

from bayesmilter.config.policy import Dns
from bayesmilter.errors import DnsError

MAX_CACHED = 10_000
MAX_TTL = 3600
ABSENCE_TTL = 300
FAILURE_TTL = 10

_HOST_NAME = re.compile(
    r"(?=.{1,253}$)(?:[\w-]{1,63}\.)*[a-z][\w-]{0,62}", re.ASCII | re.IGNORECASE
)


class Resolver:
    def __init__(self, settings: Dns) -> None:
        self._settings = settings
        self._queries: dict[tuple[str, str], asyncio.Task[list[Any] | str]] = {}
        self._expiry: dict[tuple[str, str], float] = {}

    @cached_property
    def _resolver(self) -> dns.asyncresolver.Resolver:
        servers = self._settings.servers
        resolver = dns.asyncresolver.Resolver(configure=not servers)
        if servers:
            resolver.nameservers = [dns.nameserver.Do53Nameserver(s.host, s.port) for s in servers]
        resolver.use_edns(0, payload=1232)
        resolver.timeout = self._settings.seconds / 2
        return resolver

    async def records(self, name: str, kind: str) -> list[Any]:
        """The records, or none if the name has none. Raises DnsError if that is not known."""
        key = (name.lower(), kind)
        if key not in self._queries or self._expiry.get(key, math.inf) < time.monotonic():
            if len(self._queries) >= MAX_CACHED:
                self._queries.clear()
                self._expiry.clear()
            self._expiry.pop(key, None)
            self._queries[key] = asyncio.create_task(self._query(key))
        query = self._queries[key]
        answer = query.result() if query.done() else await asyncio.shield(query)
        if isinstance(answer, str):
            raise DnsError(answer)
        return answer

    async def _query(self, key: tuple[str, str]) -> list[Any] | str:
        name, kind = key
        answer: list[Any] | str
        try:
            found = await self._resolver.resolve(
                dns.name.from_text(name), kind, lifetime=self._settings.seconds
            )
            answer, ttl = list(found), min(found.expiration - time.time(), MAX_TTL)
        except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer, dns.exception.SyntaxError):
            answer, ttl = [], ABSENCE_TTL
        except (dns.exception.DNSException, OSError, ValueError) as error:
            answer, ttl = f"no answer for {name} {kind}: {type(error).__name__}", FAILURE_TTL
        self._expiry[key] = time.monotonic() + ttl
        return answer

    async def client_names(self, address: str) -> tuple[str, str]:
        """A client's forward-confirmed and reverse names, as XCLIENT spells them."""
        if address.startswith("127.") or address == "::1":
            return "[UNAVAILABLE]", "[UNAVAILABLE]"
        ip = ipaddress.ip_address(address)
        reverse = "[TEMPUNAVAIL]"
        try:
            pointers = await self.records(ip.reverse_pointer, "PTR")
            reverse = pointers[0].target.to_text(omit_final_dot=True) if pointers else ""
            if not _HOST_NAME.fullmatch(reverse):
                return "[UNAVAILABLE]", "[UNAVAILABLE]"
            forward = await self.records(reverse, "A" if ip.version == 4 else "AAAA")
        except DnsError:
            return "[TEMPUNAVAIL]", reverse
        confirmed = any(ipaddress.ip_address(record.address) == ip for record in forward)
        return reverse if confirmed else "[UNAVAILABLE]", reverse
