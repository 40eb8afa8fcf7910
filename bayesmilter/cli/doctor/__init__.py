"""Checks a live installation. No check sends mail or changes a mailbox."""

import asyncio
from collections.abc import Iterator
from pathlib import Path

from bayesmilter.cli.doctor import dns, postconf, postfix, services
from bayesmilter.cli.doctor.finding import Finding
from bayesmilter.config import Settings


def examine(
    settings: Settings, domain: str | None, postfix_folder: Path | None = None
) -> Iterator[Finding]:
    """Each line runs one check. A new check is a function that gives findings, and a line here."""
    yield from services.check_database(settings)
    yield from postconf.check_configuration(settings, postfix_folder)
    if settings.proxy:
        domain = domain or services.likely_domain(settings)
        yield from asyncio.run(postfix.check_upstream(settings, settings.proxy, domain))
        yield from services.check_certificate(settings.proxy)
    yield asyncio.run(postfix.check_release_port(settings))
    yield from services.check_listeners(settings)
    yield from asyncio.run(dns.check_dns(settings))
    for server in settings.imap:
        yield from services.check_imap(server)
