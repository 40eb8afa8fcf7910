"""One message as Postfix shows it to a milter, and the answer that carries out a decision."""

import logging

from bayesmilter.frontends.budget import Buffer
from bayesmilter.frontends.front_end import FrontEnd
from bayesmilter.frontends.milter import codec
from bayesmilter.mail.headers import EDITED_NAMES, Edits
from bayesmilter.mail.raw import to_text, with_crlf
from bayesmilter.screening import Screened
from bayesmilter.smtp import replies
from bayesmilter.types import Client, Mail

MAX_REMOVALS = 1000
"""Postfix searches the whole header again for each field that it removes."""

_TRY_LATER = codec.refuse(str(replies.TRY_LATER))
_NO_ROOM = codec.refuse(str(replies.NO_ROOM))
_SPAM = codec.refuse(str(replies.SPAM))

log = logging.getLogger(__name__)


class Message:
    def __init__(self, front_end: FrontEnd, flags: int, sender: bytes, client: Client) -> None:
        settings = front_end.screener.settings
        self._front_end = front_end
        self._flags = flags
        self._sender = sender
        self._client = client
        self._recipients: dict[bytes, None] = {}
        self._buffer = Buffer(front_end.budget, settings.limits.message_bytes)
        self._colon = b":" if flags & codec.LEADING_SPACE else b": "
        self._in_body = False
        self._carried = b""
        self._counts: dict[bytes, int] = {}
        self._removals: list[bytes] = []

    def add_recipient(self, as_sent: bytes) -> None:
        if len(self._recipients) >= 100_000:
            raise codec.ProtocolError("too many recipients")
        self._recipients[as_sent] = None

    def add_headers(self, payloads: list[bytes]) -> None:
        pieces = codec.strings(b"".join(payloads))
        if len(pieces) != 2 * len(payloads) or self._in_body:
            raise codec.ProtocolError("a malformed or misplaced header")
        names, values = pieces[::2], pieces[1::2]
        fields = b"\n".join(map(self._colon.join, zip(names, values, strict=True))) + b"\n"
        self._buffer.add(with_crlf(fields))
        if not EDITED_NAMES.isdisjoint(map(bytes.lower, names)):
            self._note_removals(names, values)

    def _note_removals(self, names: list[bytes], values: list[bytes]) -> None:
        settings = self._front_end.screener.settings
        edits = Edits([], settings.hostname, settings.policy.shadow)
        for name, value in zip(map(bytes.lower, names), values, strict=True):
            if name in EDITED_NAMES and len(self._removals) <= MAX_REMOVALS:
                self._counts[name] = self._counts.get(name, 0) + 1
                if edits.removes(name, value):
                    self._removals.append(codec.delete_header(name, self._counts[name]))

    def add_body(self, chunk: bytes) -> None:
        if not self._in_body:
            self._in_body = True
            chunk = b"\r\n" + chunk
        # A chunk can end in the middle of a line end.
        chunk, self._carried = self._carried + chunk, b"\r" * chunk.endswith(b"\r")
        if chunk:
            self._buffer.add(with_crlf(chunk.removesuffix(self._carried)))

    def close(self) -> None:
        self._buffer.close()

    async def screen(self) -> tuple[Screened | None, bytes]:
        """What was decided, and the packets that tell Postfix."""
        screener = self._front_end.screener
        if self._buffer.no_room or len(self._removals) > MAX_REMOVALS:
            self._front_end.metrics.count("limit_refusals")
            log.warning("mail deferred: past limits.buffered_bytes, or too many forged headers")
            return None, _NO_ROOM
        recipients = tuple(dict.fromkeys(map(_address, self._recipients)))
        mail = Mail(self._buffer.content(), _address(self._sender), recipients, self._client)
        screened = (
            screener.too_large(mail) if self._buffer.too_large else await screener.screen(mail)
        )
        return screened, self._answer(screened)

    def _answer(self, screened: Screened) -> bytes:
        decision = screened.decision
        if decision.action in ("reject", "defer"):
            return _SPAM if decision.action == "reject" else _TRY_LATER
        if decision.held and not screened.remaining:
            return codec.DISCARD
        packets = []
        if held := set(decision.held):
            packets += [codec.delete_recipient(r) for r in self._recipients if _address(r) in held]
        # From the last up, so that each number still means the same field.
        packets += reversed(self._removals)
        for name, value in reversed(self._front_end.screener.edits(screened).add):
            packets.append(codec.insert_header(name, value, self._flags))
        return b"".join(packets) + codec.CONTINUE


def _address(as_sent: bytes) -> str:
    """A line end has no place in an address, and must not reach a later SMTP command."""
    return to_text(as_sent.removeprefix(b"<").removesuffix(b">").translate(None, b"\r\n"))
