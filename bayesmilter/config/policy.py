"""Settings that say what becomes of a message, and whose it is."""

import re
from typing import Literal

from bayesmilter.config.senders import Domain, SenderEntry
from bayesmilter.config.values import (
    Address,
    Folded,
    Many,
    Network,
    Span,
    Table,
)


class Policy(Table):
    action: Folded[Literal["tag", "divert", "reject"]] = "tag"
    on_failure: Folded[Literal["deliver", "defer"]] = "deliver"
    scan_seconds: Span = 10
    shadow: bool = False
    outbound_networks: Many[Network] = ()


class AccessList(Table):
    networks: Many[Network] = ()
    dkim_domains: Many[Domain] = ()
    senders: Many[SenderEntry] = ()


class AllowList(AccessList):
    unverified_senders: Many[SenderEntry] = ()


class Recipient(Table):
    allow: AllowList = AllowList()
    deny: AccessList = AccessList()


class Dkim(Table):
    verify: bool = True


class Dns(Table):
    servers: Many[Address] = ()
    seconds: Span = 3


class Users(Table):
    delimiters: str = "+"
    aliases: dict[Folded[str], Folded[str]] = {}

    def canonical(self, address: str) -> str:
        """The one name under which an address's reports, verdicts and held mail are kept."""
        address = address.lower()
        if address in self.aliases:
            return self.aliases[address]
        local, at, domain = address.rpartition("@") if "@" in address else (address, "", "")
        local = re.sub(r'^"([\w+=-]+(?:\.[\w+=-]+)*)"$', r"\1", local) if '"' in local else local
        for delimiter in self.delimiters * ('"' not in local):
            local = local.partition(delimiter)[0] or local
        address = local + at + domain
        return self.aliases.get(address, address)
