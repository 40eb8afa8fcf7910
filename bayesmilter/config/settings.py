"""Every setting, with its default. `docs/configuration.md` explains them."""

import os
import socket
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from bayesmilter.config.console import Digest, Junk, Web
from bayesmilter.config.learning import Classifier, Imap, Learning, Retention
from bayesmilter.config.listeners import Limits, Milter, Proxy
from bayesmilter.config.policy import AccessList, AllowList, Dkim, Dns, Policy, Recipient, Users
from bayesmilter.config.values import (
    File,
    Folded,
    Table,
    read_secret,
    resolve,
)

RELOADABLE = ("policy", "allow", "deny", "users")


def _default_url() -> SecretStr:
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
    return SecretStr(f"sqlite:///{data / 'bayesmilter' / 'bayesmilter.db'}")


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
        return read_secret(None, self.password_file)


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
    allow: AllowList = AllowList()
    deny: AccessList = AccessList()
    recipients: dict[Folded[str], Recipient] = {}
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
        changes: dict[str, object] = {name: getattr(new, name) for name in RELOADABLE}
        if self.proxy and new.proxy:
            files = {"tls_certificate": new.proxy.tls_certificate, "tls_key": new.proxy.tls_key}
            changes["proxy"] = self.proxy.model_copy(update=files)
        return self.model_copy(update=changes)

    def differences(self, other: "Settings") -> list[str]:
        """The dotted names of the settings that differ."""
        names = []
        for name, ours in self:
            theirs = getattr(other, name)
            if isinstance(ours, Table) and isinstance(theirs, Table):
                names += [f"{name}.{key}" for key, value in ours if value != getattr(theirs, key)]
            elif ours != theirs:
                names.append(name)
        return names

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
