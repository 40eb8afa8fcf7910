"""The accounts that one `[[imap]]` table stands for."""

import shlex
import subprocess
from dataclasses import dataclass

from bayesmilter.config.learning import Imap
from bayesmilter.config.values import read_text
from bayesmilter.errors import ConfigError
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


def accounts_on(server: Imap) -> list[Account]:
    lines = [server.user, *server.users]
    if server.users_file:
        lines += read_text(server.users_file).split("\n")
    if server.users_command:
        lines += _run(server).splitlines()
    # What follows a colon is ignored, so that Dovecot's own passwd-file can serve as the list.
    logins = [line.partition("#")[0].partition(":")[0].strip() for line in lines]
    distinct = {login.lower(): login for login in reversed(logins) if login}
    return [Account(server, distinct[name]) for name in sorted(distinct)]


def _run(server: Imap) -> str:
    command = server.users_command
    try:
        return subprocess.run(
            shlex.split(command) if isinstance(command, str) else command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=server.timeout_seconds,
            check=True,
        ).stdout
    except subprocess.CalledProcessError as error:
        cause = error.stderr.strip().partition("\n")[0] or f"exit status {error.returncode}"
    except subprocess.TimeoutExpired:
        cause = "it took too long"
    except (OSError, ValueError) as error:
        cause = str(error)
    raise ConfigError(f"imap.users_command failed: {cause}")
