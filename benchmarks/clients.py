"""Clients that open a connection for each message, and time it."""

import asyncio
import re
import struct
import time

import uvloop

from bayesmilter.frontends.milter import codec
from bayesmilter.mail.raw import with_crlf
from bayesmilter.smtp.codec import encode_data
from tests.lab.mail import OUTSIDE

_OFFER = codec.packet(b"O", struct.pack("!III", 6, 0x1FF, 0x1FFFFF))
_NOT_WANTED = dict(zip(b"CHMRBLNT", (0x1, 0x2, 0x4, 0x8, 0x10, 0x20, 0x40, 0x200), strict=True))


def as_milter_events(content):
    """What Postfix sends: each step with its macros, and a packet for each header field."""
    head, _, body = with_crlf(content).partition(b"\r\n\r\n")
    fields = re.findall(rb"(?m)^([!-9;-~]+):(.*(?:\n[ \t].*)*)", head.replace(b"\r\n", b"\n"))
    queue_id = b"i\0004ABCDEF\0"
    steps = [
        (b"C", b"client.test\0004\x30\x39203.0.113.5\0", b"j\0mx.example.test\0v\0Postfix\0"),
        (b"H", b"client.test\0", b""),
        (b"M", b"<writer@sender.test>\0", b"{mail_addr}\0writer@sender.test\0"),
        (b"R", b"<u1@example.test>\0", b"{rcpt_addr}\0u1@example.test\0"),
        (b"T", b"", queue_id),
        *[(b"L", b"%b\0%b\0" % field, queue_id) for field in fields],
        (b"N", b"", queue_id),
        *[(b"B", body[start : start + 65535], queue_id) for start in range(0, len(body), 65535)],
        (b"E", b"", queue_id),
    ]
    return [
        (kind[0], codec.packet(b"D", kind + macros) + codec.packet(kind, payload))
        for kind, payload, macros in steps
    ]


async def by_milter(port, events):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)

    async def answer():
        return await reader.readexactly(struct.unpack("!I", await reader.readexactly(4))[0])

    writer.write(_OFFER)
    flags, waiting, edits = struct.unpack("!III", (await answer())[1:13])[2], [], b""
    for kind, packets in events:
        if not flags & _NOT_WANTED.get(kind, 0):
            waiting.append(packets)
            if not flags & codec.NO_REPLY.get(kind, 0):
                writer.write(b"".join(waiting))
                waiting = []
                while (packet := await answer())[:1] not in b"cadrty":
                    edits += packet
    assert packet[:1] in b"cad", packet
    writer.write(codec.packet(b"A") + codec.packet(b"Q"))
    writer.close()
    return edits


def as_smtp_data(content, sender="writer@sender.test"):
    envelope = f"MAIL FROM:<{sender}>\r\nRCPT TO:<sink@example.test>\r\nDATA\r\n".encode()
    return envelope, b"".join(encode_data(with_crlf(content)))


def as_spamd_request(content, sender):
    """With the two fields on top that the caller's mail server would have added."""
    trace = f"Return-Path: <{sender}>\r\nReceived: from client.test (unknown [{OUTSIDE}])\r\n"
    trace += "\tby mx.example.test (Postfix) with ESMTP id 1; Mon, 1 Apr 2030 10:00:00 +0000\r\n"
    content = trace.encode() + content
    return b"CHECK SPAMC/1.5\r\nUser: sink\r\nContent-length: %d\r\n\r\n" % len(content) + content


async def by_spamd(port, request):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(request)
    answer = await reader.read()
    writer.close()
    assert b"Spam: " in answer, answer
    return answer


async def by_smtp(port, message):
    envelope, data = message
    reader, writer = await asyncio.open_connection("127.0.0.1", port, local_addr=(OUTSIDE, 0))
    for said, replies in (
        (b"", 1),
        (b"EHLO client.test\r\n", 1),
        (envelope, 3),
        (data, 1),
        (b"QUIT\r\n", 1),
    ):
        writer.write(said)
        for _ in range(replies):
            while (line := await reader.readline())[3:4] == b"-":
                pass
            assert line[:1] in (b"2", b"3"), line
    writer.close()
    return b""


async def timed(send, port, messages, clients):
    """How long each message took, and what came back for it."""
    waiting, results = iter(messages), []

    async def client():
        for message in waiting:
            started = time.perf_counter()
            answer = await send(port, message)
            results.append((time.perf_counter() - started, answer))

    await asyncio.gather(*[client() for _ in range(clients)])
    return zip(*results, strict=True)


def drive(send, port, messages, clients=1):
    return uvloop.run(timed(send, port, messages, clients))
