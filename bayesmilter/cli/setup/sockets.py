"""Our listeners, under the names that Postfix has for them."""

import re
import socket
from contextlib import suppress
from pathlib import Path

from bayesmilter.cli.setup.postconf import Postconf
from bayesmilter.config import Endpoint, Settings
from bayesmilter.config.values import is_loopback
from bayesmilter.errors import BayesmilterError

ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}

_TCP = re.compile(r"(?:[\w-]+:)?(\[[^\]]*\]|[\w.-]*):(\d+)")


def reachable(endpoint: Endpoint) -> Endpoint:
    return Endpoint(ANY_ADDRESS.get(endpoint.host, endpoint.host), endpoint.port)


def milter_socket(postfix: Postconf, endpoint: Endpoint) -> str:
    if not endpoint.path:
        return f"inet:{reachable(endpoint)}"
    queue, path = Path(postfix.value("queue_directory")), Path(endpoint.path)
    # A path relative to the queue is right both inside and outside the chroot.
    if path.is_relative_to(queue):
        return f"unix:{path.relative_to(queue)}"
    if any(postfix.is_chrooted(service) for service in postfix.services("smtpd")):
        raise BayesmilterError(f"smtpd is chrooted, so milter.listen must be inside {queue}")
    return f"unix:{path}"


def names(text: str, endpoint: Endpoint) -> bool:
    """Whether a milter's socket, a filter's address or a next hop is this TCP address."""
    match = _TCP.fullmatch(text)
    if not match or int(match[2]) != endpoint.port:
        return False
    host = match[1].strip("[]") or "localhost"
    if endpoint.host in ANY_ADDRESS or host == endpoint.host:
        return True
    return is_loopback(host) and is_loopback(endpoint.host)


def is_our_milter(postfix: Postconf, service: str, milter: str, settings: Settings) -> bool:
    kind, _, path = milter.partition(":")
    if kind in ("unix", "local") and service and postfix.is_chrooted(service):
        path = path.lstrip("/")
    file = Path(postfix.value("queue_directory")) / path
    for endpoint in settings.milter.listen if settings.milter else ():
        if Path(endpoint.path) == file if endpoint.path else names(milter, endpoint):
            return True
    return False


def calls_us(
    postfix: Postconf, settings: Settings, service: str, name: str = "smtpd_milters"
) -> bool:
    milters = postfix.milters(service, name)
    return any(is_our_milter(postfix, service, each, settings) for each in milters)


def is_our_filter(text: str, settings: Settings) -> bool:
    listeners = settings.proxy.listen if settings.proxy else ()
    return any(names(text, endpoint) for endpoint in listeners)


def is_listening(endpoint: Endpoint) -> bool:
    family = socket.AF_INET6 if ":" in endpoint.host else socket.AF_INET
    with suppress(OSError), socket.socket(socket.AF_UNIX if endpoint.path else family) as probe:
        probe.settimeout(5)
        probe.connect(endpoint.path or (endpoint.host, endpoint.port))
        return True
    return False
