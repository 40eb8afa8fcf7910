"""The listening sockets. They are made once, and every worker accepts from them."""

import socket
from dataclasses import dataclass
from pathlib import Path

from bayesmilter.config import Endpoint, Settings
from bayesmilter.errors import BayesmilterError, cause_of

BACKLOG = 2048


@dataclass(frozen=True, slots=True)
class Sockets:
    proxy: list[socket.socket]
    milter: list[socket.socket]
    web: list[socket.socket]


def listen(settings: Settings) -> Sockets:
    return Sockets(
        [_listen(endpoint) for endpoint in (settings.proxy.listen if settings.proxy else ())],
        [_listen(endpoint) for endpoint in (settings.milter.listen if settings.milter else ())],
        [_listen(endpoint) for endpoint in (settings.web.listen if settings.web else ())],
    )


def address_of(listener: socket.socket) -> Endpoint:
    name = listener.getsockname()
    return Endpoint(path=name) if isinstance(name, str) else Endpoint(name[0], name[1])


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
