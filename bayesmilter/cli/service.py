"""`serve`, `demo`, `doctor` and `password`."""

import sys
from dataclasses import asdict
from typing import Annotated

import typer

from bayesmilter.cli.context import Json, settings_of
from bayesmilter.cli.output import say, say_json
from bayesmilter.errors import BayesmilterError
from bayesmilter.mail.printable import plural


def serve(context: typer.Context) -> None:
    """Run the configured listeners and the IMAP watcher."""
    from bayesmilter.server import supervisor

    supervisor.serve(lambda: settings_of(context))


def demo(
    stay: Annotated[
        bool | None,
        typer.Option(help="Stay up for swaks and the console. Default: on a terminal."),
    ] = None,
) -> None:
    """Send made-up mail through the real proxy. Needs no Postfix."""
    from bayesmilter.cli.demo.run import run

    run(sys.stdin.isatty() and sys.stdout.isatty() if stay is None else stay)


def doctor(
    context: typer.Context,
    domain: Annotated[
        str | None,
        typer.Option(help="One of your mail domains. Default: that of a user or of recent mail."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Check the installation, and say how to mend each fault. Sends no mail."""
    from bayesmilter.cli.doctor import examine

    faults = 0
    for finding in examine(settings_of(context), domain):
        faults += finding.state == "fault"
        if as_json:
            say_json(asdict(finding))
        else:
            say(f"{finding.state.upper():8}{finding.check}: {finding.detail}")
            if finding.remedy:
                say(f"{'':8}-> {finding.remedy}")
    if faults:
        raise BayesmilterError(f"found {plural(faults, 'fault')}")


def password() -> None:
    """Hash a password for web.password_hash. Reads it from the terminal or standard input."""
    from bayesmilter.web.passwords import hash_password

    if sys.stdin.isatty():
        typed = typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    else:
        typed = sys.stdin.readline().rstrip("\r\n")
    say(hash_password(typed))


COMMANDS = (demo, serve, doctor, password)
