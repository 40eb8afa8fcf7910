"""DNS look-ups, cached and under a deadline. Concurrent askers share one query."""

import asyncio
import ipaddress
import re
import time
from functools import cached_property, lru_cache
from typing import Any

import dns.asyncresolver
import dns.exception
import dns.name
import dns.nameserver
import dns.resolver
from dns.rdataclass import IN
from dns.rdatatype import RdataType

from bayesmilter.config.checks import Dns
from bayesmilter.errors import DnsError

MAX_CACHED = 10_000
MAX_TTL = 3600
ABSENCE_TTL = 300
FAILURE_SECONDS = 10

# Postfix refuses an XCLIENT name unless it is like this.
_LABEL = r"(?!-)[\w-]{1,63}(?<!-)"
_HOST_NAME = re.compile(rf"(?=.{{1,253}}$)(?:{_LABEL}\.)*(?=[a-zA-Z]){_LABEL}", re.ASCII)
_parsed = lru_cache(MAX_CACHED)(dns.name.from_text)


class _Cache(dns.resolver.LRUCache):
    def put(self, key: dns.resolver.CacheKey, value: dns.resolver.Answer) -> None:
        longest = ABSENCE_TTL if value.rrset is None else MAX_TTL
        value.expiration = min(value.expiration, time.time() + longest)
        super().put(key, value)


class Resolver:
    def __init__(self, settings: Dns) -> None:
        self._settings = settings
        self._cache = _Cache(MAX_CACHED)
        self._asking: dict[tuple[str, str], asyncio.Task[list[Any] | str]] = {}

    @cached_property
    def _resolver(self) -> dns.asyncresolver.Resolver:
        servers = self._settings.servers
        resolver = dns.asyncresolver.Resolver(configure=not servers)
        if servers:
            resolver.nameservers = [dns.nameserver.Do53Nameserver(s.host, s.port) for s in servers]
        resolver.use_edns(0, payload=1232)
        resolver.timeout = self._settings.seconds / 2
        resolver.cache = self._cache
        return resolver

    def cached(self, name: str, kind: str) -> list[Any] | None:
        """The records, if they are known without asking."""
        try:
            key = _parsed(name)
        except (dns.exception.DNSException, ValueError):
            return []
        answer = self._cache.get((key, RdataType[kind], IN))
        if answer is None:
            # That is how dnspython notes a name that does not exist.
            return None if self._cache.get((key, RdataType.ANY, IN)) is None else []
        return list(answer)

    async def records(self, name: str, kind: str) -> list[Any]:
        """The records, or none if the name has none. Raises DnsError if that is not known."""
        if (known := self.cached(name, kind)) is not None:
            return known
        key = (name.lower(), kind)
        if key not in self._asking:
            self._asking[key] = asyncio.create_task(self._query(*key))
        answer = await asyncio.shield(self._asking[key])
        if isinstance(answer, str):
            raise DnsError(answer)
        return answer

    async def _query(self, name: str, kind: str) -> list[Any] | str:
        """The records, or why there is no answer. A failure is shared for a while longer."""
        try:
            lifetime = self._settings.seconds
            found = list(await self._resolver.resolve(_parsed(name), kind, lifetime=lifetime))
        except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer):
            found = []
        except (dns.exception.DNSException, OSError, ValueError) as error:
            asyncio.get_running_loop().call_later(FAILURE_SECONDS, self._asking.pop, (name, kind))
            return f"no answer for {name} {kind}: {type(error).__name__}"
        del self._asking[name, kind]
        return found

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
