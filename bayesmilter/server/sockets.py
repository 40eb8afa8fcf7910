"""The listening sockets. They are made once, and every worker accepts from them."""

import logging
import socket
from dataclasses import dataclass, field
from pathlib import Path

from bayesmilter.config import Endpoint, Settings
from bayesmilter.errors import BayesmilterError, cause_of
from bayesmilter.frontends import local

BACKLOG = 2048

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Sockets:
    proxy: list[socket.socket]
    milter: list[socket.socket]
    web: list[socket.socket]
    spamd: list[socket.socket] = field(default_factory=list)
    local: list[socket.socket] = field(default_factory=list)


def listen(settings: Settings) -> Sockets:
    return Sockets(
        [_listen(endpoint) for endpoint in (settings.proxy.listen if settings.proxy else ())],
        [_listen(endpoint) for endpoint in (settings.milter.listen if settings.milter else ())],
        [_listen(endpoint) for endpoint in (settings.web.listen if settings.web else ())],
        [_listen(endpoint) for endpoint in (settings.spamd.listen if settings.spamd else ())],
        _listen_for_commands(settings.file),
    )


def address_of(listener: socket.socket) -> Endpoint:
    name = listener.getsockname()
    return Endpoint(path=name) if isinstance(name, str) else Endpoint(name[0], name[1])


def _listen_for_commands(config: Path | None) -> list[socket.socket]:
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind(local.socket_name(config))
    except OSError:
        log.warning("another process has the socket for `filter` and `classify`")
        listener.close()
        return []
    listener.listen(BACKLOG)
    return [listener]


def _listen(endpoint: Endpoint) -> socket.socket:
    try:
        if endpoint.path:
            return _listen_unix(Path(endpoint.path))
        family = socket.AF_INET6 if ":" in endpoint.host else socket.AF_INET
        return socket.create_server((endpoint.host, endpoint.port), family=family, backlog=BACKLOG)
    except OSError as error:
        raise BayesmilterError(f"cannot listen on {endpoint}: {cause_of(error)}") from None


def _listen_unix(path: Path) -> socket.socket:
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(path)):
                path.unlink()
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path))
    # Postfix runs as another user. Who may connect is up to the folder's permissions.
    path.chmod(0o666)
    listener.listen(BACKLOG)
    return listener
