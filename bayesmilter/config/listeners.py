"""Settings of the listeners, and their limits."""

import ipaddress
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from bayesmilter.config.values import (
    Address,
    Count,
    Endpoint,
    File,
    Folded,
    Many,
    Network,
    Socket,
    Span,
    Table,
)

MEGABYTE = 1024 * 1024
LOOPBACK = (ipaddress.ip_network("127.0.0.1"), ipaddress.ip_network("::1"))


class Limits(Table):
    message_bytes: Count = 64 * MEGABYTE
    buffered_bytes: Count = 512 * MEGABYTE
    connections: Count = 2000
    connections_per_client: Count = 100
    recipients: Count = 1000
    idle_seconds: Span = 300


class Proxy(Table):
    listen: Annotated[Many[Address], Field(min_length=1)] = (Endpoint("127.0.0.1", 10025),)
    upstream: Address = Endpoint("127.0.0.1", 10026)
    mode: Folded[Literal["front", "filter"]] = "front"
    identity: Folded[Literal["xclient", "proxy"]] = "xclient"
    clients: Many[Network] = LOOPBACK
    tls_certificate: File | None = None
    tls_key: File | None = None
    upstream_seconds: Span = 120

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.upstream in self.listen:
            raise ValueError("upstream is the proxy's own address; it must be Postfix's")
        if self.tls_key and not self.tls_certificate:
            raise ValueError("tls_key needs tls_certificate")
        if self.mode == "front" and "clients" in self.model_fields_set:
            raise ValueError('clients applies only to mode = "filter"')
        return self


class Milter(Table):
    listen: Annotated[Many[Socket], Field(min_length=1)] = (Endpoint("127.0.0.1", 10027),)


class Spamd(Table):
    listen: Annotated[Many[Socket], Field(min_length=1)] = (Endpoint("127.0.0.1", 783),)
    clients: Many[Network] = LOOPBACK
    allow_tell: bool = False
