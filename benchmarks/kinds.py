"""Made-up signed mail of kinds that the corpora lack. Each call gives new messages."""

import base64
import random

from benchmarks.mail import Sent, publish
from tests.lab.mail import OUTSIDE
from tests.lab.signing import Signer

_HEAD = b"From: a@%b\r\nSubject: A note\r\nMIME-Version: 1.0\r\n"
_TEXT = b"Content-Type: text/plain; charset=utf-8\r\n"
_BASE64 = b"Content-Transfer-Encoding: base64\r\n\r\n"
_CYRILLIC = [chr(code) for code in range(0x430, 0x450)]
_CHINESE = [chr(code) for code in range(0x4E00, 0x5200)]


class Kinds:
    def __init__(self, dns):
        self._dns, self._signer, self._chance = dns, Signer(dns), random.Random(0)

    def all(self):
        makers = {
            "A 300 kB attachment": (100, lambda: self._attachment(300_000)),
            "A 3 MB attachment": (20, lambda: self._attachment(3_000_000)),
            "600 Cyrillic words": (200, lambda: self._text(_CYRILLIC, 600, " ")),
            "1,500 Chinese characters": (200, lambda: self._text(_CHINESE, 270, "，")),
            "One line, and SPF with 3 includes and 37 networks": (400, self._large_sender),
            "One line, from a domain that is in no cache": (200, self._new_sender),
        }
        return {name: [make() for _ in range(count)] for name, (count, make) in makers.items()}

    def _signed(self, rest, domain="known.test", spf=f"ip4:{OUTSIDE}"):
        publish(self._dns, domain, spf)
        return Sent(f"a@{domain}", self._signer.sign(_HEAD % domain.encode() + rest, domain))

    def _attachment(self, size):
        parts = [
            _TEXT
            + b"\r\nThe report for last month is attached, with the figures you asked for.\r\n",
            b"Content-Type: application/octet-stream\r\n"
            + _encoded(self._chance.randbytes(size * 3 // 4)),
        ]
        body = b"".join(b"--next-part\r\n" + part for part in parts) + b"--next-part--\r\n"
        return self._signed(b"Content-Type: multipart/mixed; boundary=next-part\r\n\r\n" + body)

    def _text(self, letters, count, gap):
        chance = self._chance
        words = ["".join(chance.choices(letters, k=chance.randint(2, 9))) for _ in range(400)]
        return self._signed(_TEXT + _encoded(gap.join(chance.choices(words, k=count)).encode()))

    def _large_sender(self):
        for part in range(3):
            networks = [f"ip4:10.{part}.{n}.0/24" for n in range(12)]
            if part == 2:
                networks.append(f"ip4:{OUTSIDE}")
            self._dns.add_text(f"{part}.large.test", f"v=spf1 {' '.join(networks)} ~all")
        includes = " ".join(f"include:{part}.large.test" for part in range(3))
        return self._signed(b"\r\nHello.\r\n", "large.test", includes)

    def _new_sender(self):
        return self._signed(b"\r\nHello.\r\n", f"new{self._chance.getrandbits(48)}.test")


def _encoded(data):
    return _BASE64 + base64.encodebytes(data).replace(b"\n", b"\r\n")
