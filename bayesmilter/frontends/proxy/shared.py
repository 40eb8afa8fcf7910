"""What the sessions of one proxy have in common."""

import asyncio
import ssl
from dataclasses import dataclass, field

from bayesmilter.checks.resolver import Resolver
from bayesmilter.config.listeners import Proxy
from bayesmilter.errors import ConfigError
from bayesmilter.frontends.front_end import FrontEnd


@dataclass(slots=True)
class Shared:
    front_end: FrontEnd
    settings: Proxy
    resolver: Resolver
    tls: ssl.SSLContext | None
    offers: dict[str, str] | None = None
    """The extensions that Postfix last offered."""
    offers_expire: float = 0
    asking: asyncio.Lock = field(default_factory=asyncio.Lock)


def tls_context(settings: Proxy) -> ssl.SSLContext | None:
    if not settings.tls_certificate:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        # An empty password makes an encrypted key an error, not a prompt.
        context.load_cert_chain(settings.tls_certificate, settings.tls_key, password="")
    except OSError as error:
        files = " and ".join(str(f) for f in (settings.tls_certificate, settings.tls_key) if f)
        mismatch = "they are not a certificate and its unencrypted key, in PEM"
        cause = mismatch if isinstance(error, ssl.SSLError) else error.strerror
        raise ConfigError(f"cannot load {files}: {cause}") from None
    return context
