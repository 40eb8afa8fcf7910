"""Runs the programs that the admin names in an `[[imap]]` table. No shell is used."""

import shlex
import subprocess

from bayesmilter.errors import ConfigError


def output_of(setting: str, command: str | tuple[str, ...], seconds: float, user: str = "") -> str:
    """`user`, if given, replaces `{user}` after the command has been split into words."""
    try:
        words = shlex.split(command) if isinstance(command, str) else command
        return subprocess.run(
            [word.replace("{user}", user) if user else word for word in words],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=seconds,
            check=True,
        ).stdout
    except subprocess.CalledProcessError as error:
        cause = error.stderr.strip().partition("\n")[0] or f"exit status {error.returncode}"
    except subprocess.TimeoutExpired:
        cause = "it took too long"
    except (OSError, ValueError, IndexError) as error:
        cause = str(error)
    raise ConfigError(f"imap.{setting} failed: {cause}")
