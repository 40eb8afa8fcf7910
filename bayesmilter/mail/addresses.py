"""The forms in which one sender's address can appear."""

import re
from collections.abc import Iterable

from bayesmilter.config.senders import ascii_domain

MAX_FIELDS = 10

_QUOTED_NAME = re.compile(r'"(?>[^"\\]|\\.)*+"(?!@)')
_ADDRESS = re.compile(r'(?<![^\s,;:()<>])[^\s,;:()<>@]++\s?@\s?[^\s,;:()<>"@]++')
_REMARK = re.compile(r"\([^()<]*\)")
_BATV = re.compile(r"(?:ms)?prvs\d?=[^=]+=(.+)|btv1==[^=]+==(.+)")
_SRS = re.compile(r"srs(?:0[=+-]|1[=+-][^=]+=[^=]+=[=+-])[^=]+=[^=]+=([^=]+)=(.+)")


def domain_of(address: str) -> str:
    return ascii_domain(address.rpartition("@")[2]) if "@" in address else ""


def plain(address: str) -> str:
    """In lower case and punycode, with no quotes and no source route."""
    local = address.lower().rpartition("@")[0].rpartition(":")[2]
    return f"{local.strip(chr(34))}@{domain_of(address)}" if local else ""


def original(address: str) -> str:
    """A plain address without the bounce tag (BATV) or the forwarder's wrapping (SRS)."""
    local, _, domain = address.rpartition("@")
    if wrapped := _SRS.fullmatch(local):
        domain, local = wrapped.groups()
    if tagged := _BATV.fullmatch(local):
        local = tagged[1] or tagged[2]
    return f"{local}@{domain}"


def addresses_in(fields: Iterable[str]) -> list[str]:
    """Every address that some mail program could show as the field's. A name is none of them."""
    found: list[str] = []
    for value in list(fields)[:MAX_FIELDS]:
        text = value[:4000].encode("latin-1").decode("utf-8", "replace")
        proper = _ADDRESS.findall(_REMARK.sub(" ", _QUOTED_NAME.sub(" ", text)))
        found += proper or _ADDRESS.findall(text.replace('"', " "))
    return [plain("".join(address.split())) for address in found]


def in_domain(name: str, domain: str) -> bool:
    return name == domain or name.endswith(f".{domain}")
