"""Reads the client from a Received field that a trusted host has written (RFC 5321 section 4.4)."""

import ipaddress
import re

from bayesmilter.types import Client

_HOP = re.compile(r"from (\S+) (.*?)\bby \S+ (.*)", re.IGNORECASE)
# The client chooses these, and could make them look like an address.
_CLAIMS = re.compile(r"\b(?:helo|ident)[= ](\S+?)(?=[ )]|$)", re.IGNORECASE)
_QUOTED = re.compile(r'".*"')
_ADDRESS = re.compile(r"[\[(](?:IPv6:)?([0-9a-f:.]{3,45})[\])]", re.IGNORECASE)
_LOGGED_IN = re.compile(r"(?:\([^()]*\) )?with (?:E|UTF8)SMTPS?A\b", re.IGNORECASE)  # RFC 3848


def client_in(received: str) -> Client | None:
    """None for mail that began on that host."""
    hop = _HOP.match(_QUOTED.sub("", " ".join(received[:2000].split())))
    if not hop:
        return None
    name, remarks, rest = hop.groups()
    greeting = _CLAIMS.search(remarks)
    for literal in _ADDRESS.findall(f"{_CLAIMS.sub('', remarks)} {name}"):
        try:
            address = str(ipaddress.ip_address(literal.removeprefix("::ffff:")))
        except ValueError:
            continue
        return Client(address, greeting[1] if greeting else name, bool(_LOGGED_IN.match(rest)))
    return None
