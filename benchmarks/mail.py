"""The corpora as a site would get them today: signed, from domains with SPF and DMARC."""

import re
from contextlib import suppress
from typing import NamedTuple

import dkim

from bayesmilter.mail.identity import summarise
from bayesmilter.mail.message import parse
from bayesmilter.mail.raw import with_crlf
from tests.lab.mail import OUTSIDE, as_sent, folder_named_by
from tests.lab.signing import Signer

_OLD_SIGNATURES = re.compile(rb"(?im)^(?:DKIM-Signature|ARC-[\w-]+):.*\n(?:[ \t].*\n)*")
_NO_SENDER = re.compile(rb"(?m)^From:.*\[removed\].*")


class Sent(NamedTuple):
    sender: str
    content: bytes


def recent():
    """The label and path of each newsletter and spam."""
    folder = folder_named_by("RECENT_CORPUS")
    entries = [line.split() for line in (folder / "shuffled.index").read_text().splitlines()]
    return [(label, folder / path) for label, path in entries if not path.startswith("bounces")]


def publish(dns, domain, mechanisms):
    """The domain's SPF and DMARC records."""
    dns.add_text(domain, f"v=spf1 {mechanisms} -all")
    dns.add_text(f"_dmarc.{domain}", "v=DMARC1; p=none")


def signed(dns, messages):
    """Each by its own From domain, whose records exist only in the lab's DNS."""
    signer, found = Signer(dns), []
    for number, (_, path) in enumerate(messages):
        head, gap, body = with_crlf(as_sent(path)).partition(b"\r\n\r\n")
        content = _OLD_SIGNATURES.sub(b"", head + b"\r\n") + gap[2:] + body
        # The archive of spam has taken its senders out.
        content = _NO_SENDER.sub(b"From: a@sender%d.test\r" % number, content, count=1)
        domain = summarise(parse(content)).author.rpartition("@")[2]
        if re.fullmatch(r"[a-z0-9-]+(\.[a-z0-9-]+)+", domain):
            publish(dns, domain, f"ip4:198.51.100.0/24 ip4:{OUTSIDE}")
            with suppress(dkim.DKIMException):
                found.append(Sent(f"bounce@{domain}", signer.sign(content, domain)))
    return found


def copies(messages, count):
    """So many labelled messages, each of which is new to a filter by its id and its subject."""
    for number in range(count):
        label, path = messages[number % len(messages)]
        content = re.sub(rb"(?i)(\nMessage-ID:\s*<)", rb"\g<1>%d." % number, as_sent(path), count=1)
        yield label, re.sub(rb"(?i)(\nSubject:)", rb"\1 copy%d " % number, content, count=1)
