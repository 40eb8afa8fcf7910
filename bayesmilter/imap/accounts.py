"""The accounts that one `[[imap]]` table stands for."""

from dataclasses import dataclass
from typing import NamedTuple

from bayesmilter.config.learning import Imap
from bayesmilter.config.values import read_text
from bayesmilter.errors import ConfigError
from bayesmilter.imap.programs import output_of
from bayesmilter.store.accounts import account_id


@dataclass(frozen=True, slots=True)
class Account:
    server: Imap
    login: str

    @property
    def id(self) -> str:
        return account_id(self.server.address, self.login.lower())

    def __str__(self) -> str:
        return f"{self.login} at {self.server.address}"


class Roll(NamedTuple):
    """`problem` says why some accounts may be missing, and is empty if none is."""

    accounts: list[Account]
    problem: str


def roll_of(server: Imap) -> Roll:
    lines, problems = [server.user, *server.users], []
    for source in (_from_file, _from_command):
        try:
            lines += source(server).splitlines()
        except ConfigError as error:
            problems.append(str(error))
    # What follows a colon is ignored, so that Dovecot's own passwd-file can serve as the list.
    logins = [line.partition("#")[0].partition(":")[0].strip() for line in lines]
    distinct = {login.lower(): login for login in reversed(logins) if login}
    return Roll([Account(server, distinct[name]) for name in sorted(distinct)], "; ".join(problems))


def accounts_on(server: Imap) -> list[Account]:
    """All of them, or an error."""
    roll = roll_of(server)
    if roll.problem:
        raise ConfigError(roll.problem)
    return roll.accounts


def _from_file(server: Imap) -> str:
    return read_text(server.users_file) if server.users_file else ""


def _from_command(server: Imap) -> str:
    if not server.users_command:
        return ""
    return output_of("users_command", server.users_command, server.timeout_seconds)
