"""Senders that behave as mail servers do, and an audit of where their mail ended."""

import itertools
import threading
import time
from collections import Counter
from contextlib import suppress

from bayesmilter.store import held
from tests.lab.basics import eventually
from tests.lab.mail import field, ham, send, spam


class Load:
    """Sends numbered messages while the block runs, and each again until it is acknowledged."""

    def __init__(self, port, recipients, senders=4, pause=0.01):
        self.acknowledged, self.refusals = [], Counter()
        self._port, self._recipients, self._pause = port, recipients, pause
        self._numbers, self._stopping = itertools.count(), False
        self._mail = [make() for _ in range(50) for make in (ham, spam)]
        self._threads = [threading.Thread(target=self._send, daemon=True) for _ in range(senders)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stopping = True
        for thread in self._threads:
            thread.join()

    def advance(self, count, seconds=60):
        """Waits until that many more have been acknowledged."""
        goal = len(self.acknowledged) + count
        eventually(lambda: len(self.acknowledged) >= goal, seconds)

    def _send(self):
        while not self._stopping:
            number = next(self._numbers)
            content = b"X-Number: %d\r\n" % number + self._mail[number % len(self._mail)]
            while not self._stopping:
                reply = ""
                with suppress(OSError):
                    reply = send(self._port, content, *self._recipients)
                if reply.startswith("250"):
                    self.acknowledged.append(number)
                    break
                self.refusals[reply[:1]] += 1
                time.sleep(0.1)
            time.sleep(self._pause)

    def audit(self, site, postfix, dovecot):
        """The acknowledged (number, recipient) pairs that are nowhere, and the extra copies."""
        postfix.drain(1200)
        found = Counter()
        for recipient in self._recipients:
            for file in dovecot.files(recipient) + dovecot.files(recipient, "Junk"):
                found[_number(file.read_bytes()), recipient] += 1
        with site.database.read() as tx:
            for copy in held.search(tx):
                if copy.recipient in self._recipients:
                    found[_number(held.content(tx, copy)), copy.recipient] += 1
        promised = itertools.product(self.acknowledged, self._recipients)
        return [pair for pair in promised if not found[pair]], found.total() - len(found)


def _number(content):
    return int(field(content, "X-Number")[0])
