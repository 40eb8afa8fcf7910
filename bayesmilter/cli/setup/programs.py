"""Runs the programs of Postfix, Dovecot and systemd."""

import os
import shutil
import subprocess
from pathlib import Path

from bayesmilter.errors import BayesmilterError

SECONDS = 120


class ProgramError(BayesmilterError):
    """A program is missing, or has failed."""


def find(name: str) -> str | None:
    """Looks in sbin too, which a plain `su` leaves out of PATH."""
    return shutil.which(name) or shutil.which(name, path="/usr/sbin:/usr/local/sbin")


def run(name: str, *arguments: str | Path) -> str:
    path = find(name)
    if not path:
        raise ProgramError(f"{name} is not installed")
    try:
        done = subprocess.run(
            [path, *arguments], stdin=subprocess.DEVNULL, capture_output=True, timeout=SECONDS
        )
    except subprocess.TimeoutExpired:
        raise ProgramError(f"{name} did not finish in {SECONDS} seconds") from None
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines()
        raise ProgramError(" ".join(lines[-3:]) or f"{name} failed with status {done.returncode}")
    return os.fsdecode(done.stdout)


def succeeds(name: str, *arguments: str | Path) -> bool:
    try:
        run(name, *arguments)
    except ProgramError:
        return False
    return True
