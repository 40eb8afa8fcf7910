"""Tokens for the hosts that a message came through.

Only hops from a public address count. That leaves out a site's own hops (content filters, LMTP),
which a stored message has and a message on the wire has not.
"""

import ipaddress
import re
from functools import lru_cache

from bayesmilter.types import Client

MAX_HOPS = 100
MAX_TOKENS = 30

_FROM = re.compile(r"from\s+(\S+)((?>\s+(?!by\s)[^\s;]*)*+)", re.IGNORECASE)
_ADDRESS = re.compile(r"[\[( ](?:IPv6:([0-9a-fA-F:.]{2,45})|(\d{1,3}\.\d{1,3}\.\d{1,3}\.\d{1,3}))")
_NAME = re.compile(r"\.([a-z0-9-]{1,63}+\.[a-z]{2,24})\.?\Z")
_PRIVATE = re.compile(r"(?:0|10|127|169\.254|172\.(?:1[6-9]|2\d|3[01])|192\.168)\.")


def public_hops(received: list[str], client: Client) -> list[Client]:
    """The hosts that handed the message on, the latest first, and each address once."""
    hops = {client.address: client}
    for value in received[:MAX_HOPS]:
        hop = _FROM.match(value, 0, 700)
        if not hop or "LMTP" in value:
            continue
        # The greeting may be an address too; the one that the receiver saw comes last.
        if addresses := _ADDRESS.findall(hop[2]) or _ADDRESS.findall(f" {hop[1]}"):
            address = "".join(addresses[-1])
            hops.setdefault(address, Client(address, hop[1]))
    return [hop for hop in hops.values() if _networks(hop.address)]


def route_tokens(hops: list[Client]) -> list[str]:
    tokens: dict[str, None] = {}
    for hop in hops[:MAX_TOKENS]:
        tokens |= dict.fromkeys(_networks(hop.address))
        if name := _NAME.search(f".{hop.helo[-100:].lower()}"):
            tokens[name[1]] = None
    return list(tokens)[:MAX_TOKENS]


def _networks(address: str) -> list[str]:
    return _ipv6_networks(address) if ":" in address else _ipv4_networks(address)


def _ipv4_networks(address: str) -> list[str]:
    if not address or _PRIVATE.match(address):
        return []
    narrow = address.rpartition(".")[0]
    return [narrow.rpartition(".")[0] + ".*", narrow + ".*"]


@lru_cache(maxsize=1000)
def _ipv6_networks(address: str) -> list[str]:
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return []
    if parsed.ipv4_mapped:
        return _ipv4_networks(str(parsed.ipv4_mapped))
    public = parsed.exploded[0] in "23"  # 2000::/3
    return [parsed.exploded[:10] + "*", parsed.exploded[:15] + "*"] if public else []
