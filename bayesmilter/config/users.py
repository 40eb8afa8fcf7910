"""Which addresses belong to one user."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, PrivateAttr
from pydantic_settings import NoDecode

from bayesmilter.config.senders import Domain
from bayesmilter.config.values import Folded, Many, Table, read_text, resolve
from bayesmilter.errors import ConfigError

MAX_ALIAS_STEPS = 20

MADE_FROM_TEXT = ("", "hash", "btree", "lmdb", "cdb", "dbm", "sdbm", "texthash")


def _map_names(value: Any) -> Any:
    """One string can name several, as in main.cf."""
    return re.findall(r"inline:\{.*\}|[^,\s]+", value) if isinstance(value, str) else value


class Users(Table):
    delimiters: str = "+"
    aliases: dict[Folded[str], Folded[str]] = {}
    alias_maps: Annotated[tuple[str, ...], NoDecode, BeforeValidator(_map_names)] = ()
    domains: Many[Domain] = ()
    names: tuple[str, ...] = ()

    _mapped: dict[str, list[str]] = PrivateAttr()

    def model_post_init(self, _: Any) -> None:
        self._mapped = {}
        for name in reversed(self.alias_maps):
            self._mapped |= read_map(name)

    def canonical(self, address: str) -> str:
        """The one name under which an address's reports, verdicts and held mail are kept."""
        address = address.lower()
        for _ in range(MAX_ALIAS_STEPS):
            if address in self.aliases:
                return self.aliases[address]
            untagged = self.untagged(address)
            if untagged in self.aliases:
                return self.aliases[untagged]
            target = self._target(address, untagged) if self.alias_maps else untagged
            if target in (address, untagged):
                break
            address = target
        return untagged

    def untagged(self, address: str) -> str:
        local, at, domain = address.rpartition("@") if "@" in address else (address, "", "")
        local = re.sub(r'^"([\w+=-]+(?:\.[\w+=-]+)*)"$', r"\1", local) if '"' in local else local
        for delimiter in self.delimiters * ('"' not in local):
            local = local.partition(delimiter)[0] or local
        return local + at + domain

    def _target(self, address: str, untagged: str) -> str:
        """In the order of virtual(5). An alias of several people is a user of its own."""
        local, at, domain = untagged.partition("@")
        keys = [address, untagged]
        if domain in self.domains:
            keys.append(local)
        for key in [*keys, f"@{domain}"] if at else keys:
            if targets := self._mapped.get(key):
                if len(targets) > 1 or not re.fullmatch(r'[^|/:"\s]+', targets[0]):
                    break
                return local + targets[0] if targets[0].startswith("@") else targets[0]
        return untagged


def read_map(name: str) -> dict[str, list[str]]:
    """A Postfix table, from the text that postmap(1) or postalias(1) would read."""
    kind, _, place = name.removeprefix("proxy:").partition(":") if ":" in name else ("", "", name)
    if kind == "inline":
        pairs = re.findall(r"\{([^{}]*)\}|([^,\s]+)", place.strip()[1:-1])
        lines = [(braced or bare).strip().replace("=", " ", 1) for braced, bare in pairs]
    elif kind.lower() in MADE_FROM_TEXT:
        text = re.sub(r"(?m)^\s*(?:#.*)?(?:\n|\Z)", "", read_text(resolve(Path(place))))
        lines = re.sub(r"\n[ \t]+", " ", text).split("\n")
    else:
        raise ConfigError(
            f"users.alias_maps: a {kind} table cannot be listed; export it to a text file"
        )
    table: dict[str, list[str]] = {}
    for line in lines:
        if entry := re.fullmatch(r"\s*([^\s:]+)\s*[\s:]\s*(\S.*)", line.lower()):
            table.setdefault(entry[1], re.findall(r"[^,\s]+", entry[2]))
    return table
