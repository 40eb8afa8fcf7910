"""One client, one message or one failure costs only itself."""

from contextlib import ExitStack

import pytest

from tests.lab.basics import eventually
from tests.lab.mail import Smtp, deliver, field, ham, message, send, spam

BREAK_READING = """
from bayesmilter.classifier import features
def broken(*_): raise RuntimeError("injected")
features.read = broken
"""


@pytest.mark.parametrize("setup", ["front", "milter"])
def test_the_lists_apply_when_the_scan_fails(serve, setup, site, signer, dovecot, user, other):
    port = serve(
        setup,
        BREAK_READING,
        policy={"action": "divert", "on_failure": "defer"},
        deny={"senders": ["@denied.test"], "networks": ["127.0.0.9"]},
        allow={"senders": ["@sender.test"]},
    )
    deliver(port, message(author="a@denied.test"), user)
    deliver(port, ham(), user, sender="a@denied.test")
    deliver(port, ham(), user, source="127.0.0.9")
    assert len(site.lines("junk", "list")) == 3
    deliver(port, signer.sign(message()), other)
    assert "reason=allow-list" in field(dovecot.messages(other)[0], "X-Bayesmilter")[0]
    assert send(port, ham(), user).startswith("451")


def test_the_lists_apply_to_an_oversized_message(serve, dovecot, user):
    tables = {"limits": {"message_bytes": 10_000}, "deny": {"senders": ["@denied.test"]}}
    port = serve("milter", policy={"action": "divert"}, **tables)
    deliver(port, message("word\n" * 50_000, author="a@denied.test"), user)
    assert dovecot.messages(user, "Junk")[0].count(b"word\n") == 50_000


def test_shadow_mode_never_defers(serve, dovecot, user):
    port = serve("milter", BREAK_READING, policy={"shadow": True, "on_failure": "defer"})
    deliver(port, ham(), user)
    assert "verdict=unscanned" in field(dovecot.messages(user)[0], "X-Bayesmilter")[0]


def test_one_client_cannot_take_all_the_room(serve, user):
    port = serve(limits={"message_bytes": 50_000, "buffered_bytes": 400_000})
    with ExitStack() as stack:
        hogs = [stack.enter_context(Smtp(port)) for _ in range(9)]
        for hog in hogs:
            hog.begin(user)
            hog.socket.sendall(message("x" * 49_000))
        with Smtp(port) as more:
            announce = "MAIL FROM:<a@sender.test> SIZE=49000"
            assert eventually(lambda: more.say("RSET") and more.say(announce).startswith("452"))
        deliver(port, message("x" * 49_000), user, source="127.0.0.3")
        assert sorted(hog.say(".")[:3] for hog in hogs) == ["250"] * 4 + ["452"] * 5


def test_spam_is_not_held_under_a_clock_that_has_gone_back(serve, site, dovecot, user):
    """Its copy would be past `junk.keep_days` as soon as the clock was mended."""
    behind = "import time; real = time.time; time.time = lambda: real() - 400 * 86400"
    deliver(serve("milter", behind, policy={"action": "divert"}), spam(), user)
    (copy,) = dovecot.messages(user, "Junk")
    assert field(copy, "X-Spam-Flag") == ["YES"]
    assert "the clock has gone back" in site.log()
    assert site.json("status")["held_messages"] == 0
