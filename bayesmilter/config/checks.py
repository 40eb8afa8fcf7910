"""Settings of the checks that ask DNS."""

from bayesmilter.config.senders import Domain
from bayesmilter.config.values import (
    Address,
    Many,
    Span,
    Table,
)


class Dkim(Table):
    verify: bool = True


class Dns(Table):
    servers: Many[Address] = ()
    seconds: Span = 3
    client_lists: Many[Domain] = ()
    domain_lists: Many[Domain] = ()


class Spf(Table):
    verify: bool | None = None
    """Unset, it follows dkim.verify, which a site turns off to avoid DNS."""


class Dmarc(Table):
    reject: bool = False


class Arc(Table):
    trusted_sealers: Many[Domain] = ()
