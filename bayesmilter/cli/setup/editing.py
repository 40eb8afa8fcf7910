"""Turns a changed table back into main.cf and master.cf. postconf does the editing, on a copy."""

import tempfile
from pathlib import Path

from bayesmilter.cli.setup import files
from bayesmilter.cli.setup.postconf import Postconf, Table, is_service, master_line, options
from bayesmilter.cli.setup.programs import run

NAMES = ("main.cf", "master.cf")


def edited(postfix: Postconf, wanted: Table) -> dict[Path, str]:
    """The new text of both files."""
    now, keys = postfix.table, list(postfix.table | wanted)
    parameters = [key for key in keys if "/" not in key and now.get(key) != wanted.get(key)]
    services = [key for key in keys if is_service(key) and _differs(now, wanted, key)]
    edits = {
        "-X": [name for name in parameters if name not in wanted],
        "-e": [f"{name}={wanted[name]}" for name in parameters if name in wanted],
        "-MX": [service for service in services if service not in wanted],
        "-Me": [f"{each}={master_line(wanted, each)}" for each in services if each in wanted],
    }
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch)
        for name in NAMES:
            files.write(copy / name, files.read(postfix.folder / name))
        for flag, arguments in edits.items():
            for argument in arguments:
                run("postconf", "-c", copy, flag, argument)
                files.settle(copy / "main.cf")
        return {postfix.folder / name: files.read(copy / name) or "" for name in NAMES}


def _differs(now: Table, wanted: Table, service: str) -> bool:
    if now.get(service) != wanted.get(service):
        return True
    return options(now, service) != options(wanted, service)
