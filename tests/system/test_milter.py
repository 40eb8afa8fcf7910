"""The milter, against Debian's miltertest, real Postfix and broken clients."""

import socket
import struct
import time
from contextlib import suppress

import pytest

from bayesmilter.classifier.features import GTUBE
from bayesmilter.frontends.milter import codec
from tests.lab.basics import eventually, free_port, run
from tests.lab.mail import Smtp, deliver, field, ham, message, send, spam

NEGOTIATION = codec.packet(b"O", struct.pack("!III", 6, 0x1FF, 0x1FFFFF))
SCRIPT = """
local conn = mt.connect(where, 40, 0.25)
assert(mt.negotiate(conn, nil, nil, nil) == nil)
assert(mt.test_option(conn, SMFIP_NR_HDR) and mt.test_option(conn, SMFIP_HDR_LEADSPC))
mt.disconnect(conn)

-- A mail server that offers no flags gets an answer to every step.
conn = mt.connect(where)
assert(mt.negotiate(conn, 6, 0, 511) == nil)
local function step(outcome)
  assert(outcome == nil, outcome)
  assert(mt.getreply(conn) == SMFIR_CONTINUE)
end
local function offer(text)
  step(mt.mailfrom(conn, "<a@sender.test>"))
  step(mt.rcptto(conn, "<u@example.test>"))
  step(mt.header(conn, "Subject", "Notes from the site visit"))
  step(mt.header(conn, "X-Spam-Flag", "YES"))
  step(mt.eoh(conn))
  step(mt.bodystring(conn, text))
end
step(mt.conninfo(conn, "client.test", "192.0.2.1"))
step(mt.helo(conn, "client.test"))
offer(gtube)
assert(mt.abort(conn) == nil)
offer("We moved the meeting to the small room upstairs. \\233\\255\\r\\n")
step(mt.eom(conn))
assert(mt.eom_check(conn, MT_HDRDELETE, "x-spam-flag"))
assert(mt.eom_check(conn, MT_HDRINSERT, "X-Spam-Score", "0.0"))
offer(gtube)
assert(mt.eom(conn) == nil)
assert(mt.getreply(conn) == SMFIR_DISCARD)
mt.disconnect(conn)
mt.echo("all done")
"""


@pytest.mark.parametrize("family", ["inet", "unix"])
def test_miltertest(site, family):
    port, path = free_port(), site.folder / "s"
    listen = f"unix:{path}" if family == "unix" else f"127.0.0.1:{port}"
    site.set(milter={"listen": listen}, policy={"action": "divert"}).start()
    where = listen if family == "unix" else f"inet:{port}@127.0.0.1"
    (script := site.folder / "test.lua").write_text(SCRIPT)
    assert b"all done" in run(
        "miltertest", "-D", f"where={where}", "-D", f"gtube={GTUBE}", "-s", script
    )
    assert [copy["recipient"] for copy in site.lines("junk", "list")] == ["u@example.test"]


def test_a_bad_packet_closes_that_connection_only(serve, postfix, dovecot, user):
    mail = NEGOTIATION + codec.packet(b"M", b"<>\0")
    with Smtp(serve("milter")) as bystander:
        bystander.begin(user)
        for data in (
            b"GET / HTTP/1.1\r\n\r\n",
            b"\0\0\0\0",
            struct.pack("!I", codec.MAX_PACKET_BYTES + 1),
            codec.packet(b"O", b"\0"),
            codec.packet(b"O", struct.pack("!III", 2, 0x3F, 0x7F)),
            codec.packet(b"M", b"<>\0"),
            NEGOTIATION + codec.packet(b"?"),
            NEGOTIATION + codec.packet(b"E"),
            NEGOTIATION + codec.packet(b"C", b"host"),
            mail + codec.packet(b"L", b"Subject\0no end"),
            mail + codec.packet(b"R"),
        ):
            with socket.create_connection(("127.0.0.1", postfix.milter), 10) as client:
                client.sendall(data)
                with suppress(ConnectionResetError):
                    assert len(client.makefile("rb").read()) in (0, len(NEGOTIATION))
        assert bystander.finish(ham()).startswith("250")
    assert dovecot.messages(user)


def test_empty_macros_and_an_empty_message(site):
    port = free_port()
    site.set(milter={"listen": f"127.0.0.1:{port}"}).start()
    packets = [
        (b"D", b""),
        (b"D", b"M"),
        (b"D", b"Mi\0\0"),
        (b"C", b"x\0U"),
        (b"M", b"<>\0"),
        (b"E", b""),
    ]
    with socket.create_connection(("127.0.0.1", port), 10) as client:
        client.sendall(NEGOTIATION + b"".join(codec.packet(*p) for p in [*packets, (b"Q", b"")]))
        answer = client.makefile("rb").read()
    assert b"X-Spam-Score" in answer
    assert answer.endswith(codec.CONTINUE)


def test_large_messages_that_come_in_one_rush_are_all_answered(site):
    port = free_port()
    site.set(milter={"listen": f"127.0.0.1:{port}"}).start()
    chunks = [(b"B", b"a line\r\n" * 8000)] * 50
    packets = [(b"M", b"<>\0"), *chunks, (b"E", b"")] * 3
    with socket.create_connection(("127.0.0.1", port), 30) as client:
        client.sendall(NEGOTIATION + b"".join(codec.packet(*p) for p in [*packets, (b"Q", b"")]))
        assert client.makefile("rb").read().count(b"X-Spam-Score") == 3


def test_a_silent_connection_is_dropped_and_a_busy_one_is_not(site):
    port, fault = (
        free_port(),
        "from bayesmilter.frontends.milter import session\nsession.IDLE_SECONDS = 1",
    )
    site.set(milter={"listen": f"127.0.0.1:{port}"}).start(fault)
    silent, busy = [socket.create_connection(("127.0.0.1", port), 10) for _ in range(2)]
    with silent, busy:
        for _ in range(50):
            busy.sendall(NEGOTIATION)
            assert busy.recv(100)[4:5] == b"O"
            time.sleep(0.05)
        assert silent.recv(1) == b""


@pytest.mark.parametrize("setup", ["milter", "unix-milter"])
def test_an_aborted_message_leaves_no_trace_in_the_next(serve, setup, site, dovecot, user, other):
    with Smtp(serve(setup, policy={"action": "divert"})) as client:
        client.say("MAIL FROM:<first@sender.test>")
        client.say(f"RCPT TO:<{other}>")
        client.say("RSET")
        assert client.send(spam(), user).startswith("250")
        queue_id = client.send(ham() + b"\xe9\xff\r\n", user).split()[-1]
    assert eventually(lambda: f"queue={queue_id} verdict=ham" in site.log())
    assert dovecot.messages(user)[0].endswith(b"\xe9\xff\n")
    assert [copy["recipient"] for copy in site.lines("junk", "list")] == [user]


def test_a_held_message_is_whole_wherever_its_chunks_end(serve, site, user):
    port = serve("milter", policy={"action": "divert"})
    bodies = [f"{GTUBE}{'x' * shift}" + "\n" * 40_000 + "end" for shift in (0, 1)]
    for body in bodies:
        deliver(port, content := message(body), user)
        assert site.attempt(
            "junk", "show", "--raw", site.lines("junk", "list")[0]["id"]
        ).stdout.endswith(content)


def test_an_oversized_message_passes_unscanned_without_its_forgeries(serve, dovecot, user):
    port = serve("milter", limits={"message_bytes": 10_000})
    deliver(port, message("word\n" * 5000, extra="X-Spam-Flag: YES\n"), user)
    assert "reason=too-large" in field(dovecot.messages(user)[0], "X-Bayesmilter")[0]
    assert send(port, b"X-Spam-Flag: YES\r\n" * 1100 + ham(), user).startswith("452")


def test_filter_mode_serves_only_its_clients_and_never_bounces_for_size(serve, postfix, user):
    serve("content-filter", limits={"message_bytes": 10_000}, policy={"action": "reject"})
    assert Smtp(postfix.proxy, greet=False).banner.startswith("421")
    assert send(postfix.proxy, message("x" * 20_000), user, source="127.0.0.1").startswith("452")
    # With no word on whether it is queued, it is taken to be.
    deliver(postfix.proxy, spam(), user, source="127.0.0.1")


@pytest.mark.parametrize("setup", ["proxy-filter", "content-filter"])
def test_xforward_names_the_client_on_both_sides(serve, setup, site, postfix, dovecot, user):
    deliver(serve(setup), ham(), user, source="127.0.0.77")
    dovecot.messages(user)
    assert eventually(lambda: "client=127.0.0.77" in site.log())
    named = "client=bayesmilter.invalid" if setup == "proxy-filter" else "orig_client=unknown"
    assert eventually(lambda: f"{named}[127.0.0.77]" in postfix.log())
