"""The kinds of value that settings take, read as admins type them."""

import ipaddress
import re
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

import webencodings
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    SecretStr,
    model_validator,
)
from pydantic_settings import NoDecode

from bayesmilter.errors import ConfigError

config_folder: ContextVar[Path] = ContextVar("config_folder")
"""Where relative paths start while a file is being read."""

IpNetwork = ipaddress.IPv4Network | ipaddress.IPv6Network


@dataclass(frozen=True, slots=True)
class Endpoint:
    """A TCP address, or a Unix socket if `path` is set."""

    host: str = ""
    port: int = 0
    path: str = ""

    def __str__(self) -> str:
        if self.path:
            return f"unix:{self.path}"
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def read_text(path: Path) -> str:
    """A text file, in UTF-8 or whatever its byte-order mark says."""
    try:
        text: str = webencodings.decode(path.read_bytes(), "utf-8", errors="strict")[0]
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8 (byte {error.start}); save it as UTF-8") from None
    return "\n".join(re.split(r"\r\n?|\n", text))


def resolve(path: Path) -> Path:
    return config_folder.get(Path.cwd()) / path.expanduser()


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def within(address: str, networks: tuple[IpNetwork, ...]) -> bool:
    """Whether an IP address is in any of the networks. Other text is in none."""
    if not networks:
        return False
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return False
    return any(parsed in network for network in networks)


def _endpoint(value: object) -> Endpoint:
    if isinstance(value, Endpoint):
        return value
    text = str(value).strip()
    if text.lower().startswith("unix:") and text[5:]:
        return Endpoint(path=str(resolve(Path(text[5:]))))
    match = re.fullmatch(r"(?:inet:)?(?:\[([^\]]+)\]|([\w.-]+)):(\d{1,5})", text)
    if not match or int(match[3]) > 65535:
        raise ValueError(f"{text!r} is not HOST:PORT, [IPV6]:PORT or unix:PATH")
    return Endpoint(match[1] or match[2], int(match[3]))


def _tcp_only(endpoint: Endpoint) -> Endpoint:
    if endpoint.path:
        raise ValueError("must be HOST:PORT; only the milter and spamd take a Unix socket")
    return endpoint


def _network(value: object) -> IpNetwork:
    return ipaddress.ip_network(re.sub(r"[\[\]\s]", "", str(value)), strict=False)


def _listed(value: Any) -> Any:
    return re.findall(r"[^,\s]+(?:\s+via\s+[^,\s]+)?", value) if isinstance(value, str) else value


def _folded(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


T = TypeVar("T")
Folded = Annotated[T, BeforeValidator(_folded)]
Many = Annotated[tuple[T, ...], NoDecode, BeforeValidator(_listed)]
Socket = Annotated[Endpoint, NoDecode, PlainValidator(_endpoint)]
Address = Annotated[Socket, AfterValidator(_tcp_only)]
Network = Annotated[IpNetwork, PlainValidator(_network)]
File = Annotated[Path, AfterValidator(resolve)]


Count = Annotated[int, Field(gt=0)]
Span = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _fold_keys(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {key.lower().lstrip("_"): value for key, value in values.items()}


def read_secret(inline: SecretStr | None, file: Path | None) -> str:
    if file:
        return read_text(file).strip("\n")
    return inline.get_secret_value() if inline else ""
