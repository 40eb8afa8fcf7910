"""Every setting, with its default. `docs/configuration.md` explains them."""

import ipaddress
import os
import re
import socket
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from bayesmilter.config.values import (
    Address,
    Endpoint,
    File,
    Folded,
    Many,
    Network,
    Socket,
    is_loopback,
    read_text,
    resolve,
)
from bayesmilter.types import Rule

MEGABYTE = 1024 * 1024
BLOCKED_BY_BROWSERS = 10080
"""Good for Prometheus and a reverse proxy, but on the Fetch standard's list of bad ports."""
Count = Annotated[int, Field(gt=0)]
Span = Annotated[float, Field(gt=0, allow_inf_nan=False)]


def _default_url() -> SecretStr:
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
    return SecretStr(f"sqlite:///{data / 'bayesmilter' / 'bayesmilter.db'}")


def _secret(inline: SecretStr | None, file: Path | None) -> str:
    if file:
        return read_text(file).strip("\n")
    return inline.get_secret_value() if inline else ""


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _fold_keys(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {key.lower().lstrip("_"): value for key, value in values.items()}


class Database(Table):
    url: SecretStr = Field(default_factory=_default_url)
    password_file: File | None = None

    @field_validator("url")
    @classmethod
    def _anchor_sqlite(cls, url: SecretStr) -> SecretStr:
        scheme, _, path = url.get_secret_value().strip().partition(":///")
        if scheme.lower() == "sqlite" and path not in ("", ":memory:"):
            return SecretStr(f"sqlite:///{resolve(Path(path))}")
        return SecretStr(url.get_secret_value().strip())

    def password(self) -> str:
        return _secret(None, self.password_file)


class Classifier(Table):
    rule: Folded[Rule] = "weighted"
    cost_ratio: Span = 1000
    min_messages: Count = 200
    top_words: Count = 5
    boundary: Folded[Literal["quadratic", "linear"]] = "quadratic"


class Policy(Table):
    action: Folded[Literal["tag", "divert", "reject"]] = "tag"
    on_failure: Folded[Literal["deliver", "defer"]] = "deliver"
    scan_seconds: Span = 10
    shadow: bool = False
    outbound_networks: Many[Network] = ()


class AccessList(Table):
    networks: Many[Network] = ()
    dkim_domains: Many[Folded[str]] = ()
    senders: Many[Folded[str]] = ()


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
    clients: Many[Network] = (ipaddress.ip_network("127.0.0.1"), ipaddress.ip_network("::1"))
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


class Junk(Table):
    release_to: Address = Endpoint("127.0.0.1", 10028)
    keep_days: Span = 30
    hold_seconds: Span = 10


class Digest(Table):
    sender: Annotated[str, Field(pattern=r"^[!-;=?-~]+@[\w.-]+$")]
    url: Annotated[str, Field(pattern=r"^https?://[\w.:\[\]-]+/?$")]
    every_hours: Span = 24
    link_days: Span = 7


class Dkim(Table):
    verify: bool = True


class Dns(Table):
    servers: Many[Address] = ()
    seconds: Span = 3


class Learning(Table):
    self_training: bool = True
    grace_hours: Span = 48
    daily_cap: Count = 100
    bulk_move: Count = 50
    traps: Many[Folded[str]] = ()
    spool: File | None = None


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


class Retention(Table):
    history_days: Span = 30
    ledger_messages: Count = 25_000


class Imap(Table):
    host: Folded[str] = "127.0.0.1"
    port: Annotated[int, Field(gt=0, lt=65536)] | None = None
    security: Folded[Literal["tls", "starttls", "none"]] = "tls"
    ca_file: File | None = None
    user: str = ""
    master_user: str = ""
    password: SecretStr | None = None
    password_file: File | None = None
    users: Many[str] = ()
    users_file: File | None = None
    users_command: str | tuple[str, ...] = ()
    junk_folders: tuple[str, ...] = ()
    trash_folders: tuple[str, ...] = ()
    ignore_folders: tuple[str, ...] = ()
    poll_seconds: Span = 15
    timeout_seconds: Span = 30

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.user) == bool(self.master_user):
            raise ValueError("set either user or master_user")
        if bool(self.master_user) != bool(self.users or self.users_file or self.users_command):
            raise ValueError("master_user goes with users, users_file or users_command")
        if (self.password is None) == (self.password_file is None):
            raise ValueError("set either password or password_file")
        if self.security == "none" and not is_loopback(self.host):
            raise ValueError('security = "none" is allowed only on loopback')
        return self

    @property
    def real_port(self) -> int:
        return self.port or (993 if self.security == "tls" else 143)

    @property
    def address(self) -> str:
        return str(Endpoint(self.host, self.real_port))

    def secret(self) -> str:
        return _secret(self.password, self.password_file)


class Web(Table):
    listen: Annotated[Many[Address], Field(min_length=1)] = (
        Endpoint("127.0.0.1", BLOCKED_BY_BROWSERS),
        Endpoint("127.0.0.1", 10081),
    )
    password_hash: SecretStr | None = None
    password_hash_file: File | None = None

    def admin_hash(self) -> str:
        """Empty while the console is off."""
        return _secret(self.password_hash, self.password_hash_file).strip()


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        extra="forbid",
        frozen=True,
        env_prefix="BAYESMILTER_",
        env_nested_delimiter="_",
        env_nested_max_split=1,
    )

    hostname: Annotated[Folded[str], Field(pattern=r"^[a-z0-9_.-]+$")] = Field(
        default_factory=socket.gethostname
    )
    workers: Annotated[int, Field(gt=0, le=256)] = 1
    database: Database = Field(default_factory=Database)
    classifier: Classifier = Classifier()
    policy: Policy = Policy()
    allow: AccessList = AccessList()
    deny: AccessList = AccessList()
    limits: Limits = Limits()
    proxy: Proxy | None = None
    milter: Milter | None = None
    junk: Junk = Junk()
    digest: Digest | None = None
    dkim: Dkim = Dkim()
    dns: Dns = Dns()
    learning: Learning = Learning()
    users: Users = Users()
    retention: Retention = Retention()
    imap: tuple[Imap, ...] = ()
    web: Web | None = None

    @classmethod
    def alone(cls, **tables: Any) -> Self:
        """These tables and the defaults, whatever the environment says."""
        tables["_env_prefix"] = "\0"
        return cls(**tables)

    def with_reloadable(self, new: "Settings") -> "Settings":
        """These settings, with those of the new ones that can change while running."""
        changes: dict[str, object] = {"allow": new.allow, "deny": new.deny}
        if self.proxy and new.proxy:
            files = {"tls_certificate": new.proxy.tls_certificate, "tls_key": new.proxy.tls_key}
            changes["proxy"] = self.proxy.model_copy(update=files)
        return self.model_copy(update=changes)

    @classmethod
    def settings_customise_sources(cls, settings_cls: Any, *_: Any, **sources: Any) -> Any:
        """The environment overrides the file."""
        return sources["env_settings"], sources["init_settings"]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.limits.buffered_bytes < self.limits.message_bytes:
            raise ValueError("limits.buffered_bytes must be at least limits.message_bytes")
        if not self.dkim.verify and (self.allow.senders or self.allow.dkim_domains):
            raise ValueError("allow.senders and allow.dkim_domains need dkim.verify")
        return self
