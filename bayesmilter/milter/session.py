"""One connection from Postfix, which may carry many messages."""

import asyncio
import logging
from collections import deque
from dataclasses import replace
from typing import Any

from bayesmilter.milter import codec
from bayesmilter.milter.codec import ProtocolError
from bayesmilter.milter.message import Message
from bayesmilter.screening import FrontEnd
from bayesmilter.types import Client
from bayesmilter.wire import to_text

IDLE_SECONDS = 7200
"""Postfix says nothing while a slow client sends its message."""

log = logging.getLogger(__name__)


class Session(asyncio.Protocol):
    def __init__(self, front_end: FrontEnd) -> None:
        self._front_end = front_end
        self._loop = asyncio.get_running_loop()
        self._transport: asyncio.Transport
        self._timer: asyncio.TimerHandle | None = None
        self._heard = True
        self._parser = codec.PacketParser()
        self._packets: deque[tuple[int, bytes]] = deque()
        self._flags: int | None = None
        self._client = Client()
        self._login = b""
        self._queue_id = b""
        self._message: Message | None = None
        self._screening: asyncio.Task[None] | None = None
        self._stopping = False

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        if self._front_end.budget.take_connection():
            self._front_end.sessions.add(self)
            self._check_idle()
        else:
            self._front_end.metrics.count("limit_refusals")
            transport.close()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._timer:
            self._timer.cancel()
            self._front_end.budget.give_connection()
            self._packets.clear()
            if not self._screening:
                self._end_message()
                self._front_end.sessions.discard(self)

    def stop(self) -> None:
        """Ends the connection now, or after the message in flight."""
        self._stopping = True
        if not self._message:
            self._transport.close()

    def pause_writing(self) -> None:
        self._transport.pause_reading()

    def resume_writing(self) -> None:
        self._transport.resume_reading()

    def data_received(self, data: bytes) -> None:
        self._heard = True
        try:
            self._packets.extend(self._parser.feed(data))
            if self._screening:
                self._transport.pause_reading()
            while self._packets and not self._screening:
                self._handle(*self._packets.popleft())
        except ProtocolError as error:
            log.warning("closed a milter connection that sent %s", error)
            self._packets.clear()
            self._transport.abort()

    def _handle(self, command: int, payload: bytes) -> None:
        if command == codec.NEGOTIATE:
            self._flags, answer = codec.negotiate(payload)
            return self._transport.write(answer)
        if self._flags is None:
            raise ProtocolError("a command before the negotiation")
        if command == codec.HEADER:
            self._current().add_header(payload)
        elif command == codec.BODY:
            self._current().add_body(payload)
        elif command == codec.END:
            self._current().add_body(payload)
            self._screening = self._loop.create_task(self._screen(self._current()))
        else:
            self._handle_envelope(command, payload, self._flags)
        if command in codec.NO_REPLY and not self._flags & codec.NO_REPLY[command]:
            self._transport.write(codec.CONTINUE)
        return None

    def _handle_envelope(self, command: int, payload: bytes, flags: int) -> None:
        match command:
            case codec.MACROS:
                values = codec.macros(payload)
                self._queue_id = values.get(b"i") or self._queue_id
                if payload[:1] == b"M":
                    self._login = values.get(b"auth_authen", b"")
            case codec.CONNECT:
                self._client = Client(codec.client_address(payload))
            case codec.HELO:
                self._client = replace(self._client, helo=to_text(codec.strings(payload)[0]))
            case codec.MAIL:
                if self._message:
                    self._message.close()
                client = Client(self._client.address, self._client.helo, bool(self._login))
                self._message = Message(self._front_end, flags, codec.strings(payload)[0], client)
                self._login = b""
            case codec.RECIPIENT:
                self._current().add_recipient(codec.strings(payload)[0])
            case codec.ABORT:
                self._end_message()
            case codec.NEXT_CLIENT:
                self._client = Client()
                self._end_message()
            case codec.QUIT:
                self._transport.close()
            case codec.DATA | codec.END_OF_HEADER | codec.UNKNOWN:
                pass
            case _:
                raise ProtocolError(f"the unknown command {command}")

    def _current(self) -> Message:
        if not self._message:
            raise ProtocolError("part of a message before MAIL")
        return self._message

    async def _screen(self, message: Message) -> None:
        screener = self._front_end.screener
        try:
            screened, answer = await message.screen()
            gone = self._transport.is_closing()
            if not gone:
                self._transport.write(answer)
            if screened:
                if gone:
                    await screener.unhold(screened)
                refusal = "451 Postfix stopped waiting" if gone else ""
                screener.finish(screened, to_text(self._queue_id), refusal)
        except Exception:
            log.exception("milter session failed")
            self._transport.abort()
        self._screening = None
        self._end_message()
        if self._transport.is_closing():
            self._front_end.sessions.discard(self)
        elif not self._transport.is_reading():
            self._transport.resume_reading()
        if self._packets:
            self.data_received(b"")

    def _end_message(self) -> None:
        if self._message:
            self._message.close()
        self._message, self._queue_id, self._login = None, b"", b""
        if self._stopping:
            self._packets.clear()
            self._transport.close()

    def _check_idle(self) -> None:
        if not self._heard:
            self._transport.abort()
        self._heard = False
        self._timer = self._loop.call_later(IDLE_SECONDS, self._check_idle)
