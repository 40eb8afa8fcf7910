"""Stands in for Postfix and the mail store: it takes mail for example.org into a list."""

from collections.abc import Callable
from typing import Any

from aiosmtpd.smtp import SMTP, Envelope


class Mailbox:
    def __init__(self) -> None:
        self.messages: list[bytes] = []
        self.on_delivery: Callable[[bytes], object] = lambda _: None

    def session(self) -> SMTP:
        return _Session(self, hostname="mailbox.example.org")

    async def handle_EHLO(
        self, _: SMTP, session: Any, __: Any, name: str, lines: list[str]
    ) -> list[str]:
        session.host_name = name
        return [lines[0], "250-XCLIENT ADDR", *lines[1:]]

    async def handle_RCPT(
        self, _: SMTP, __: Any, envelope: Envelope, address: str, ___: Any
    ) -> str:
        if not address.lower().endswith("@example.org"):
            return "554 5.7.1 Relay access denied: the demo takes mail for example.org"
        envelope.rcpt_tos.append(address)
        return "250 2.1.5 Ok"

    async def handle_DATA(self, _: SMTP, __: Any, envelope: Envelope) -> str:
        self.messages.append(envelope.original_content or b"")
        self.on_delivery(self.messages[-1])
        return f"250 2.0.0 Ok: queued as DEMO{len(self.messages)}"


class _Session(SMTP):
    line_length_limit = 16 * 1024 * 1024

    async def smtp_XCLIENT(self, _: str) -> None:
        await self.push(f"220 {self.hostname}")
