"""A DNS server for the records that a test puts in it."""

import socket
import threading

import dns.message
import dns.rcode
import dns.rrset

from tests.lab.basics import free_port


class DnsServer:
    """Names under `silent.test` get no answer, and those under `broken.test` a failure."""

    def __init__(self):
        self.records, self.asked = {}, []
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", free_port()))
        self.address = f"127.0.0.1:{self._socket.getsockname()[1]}"
        threading.Thread(target=self._serve, daemon=True).start()

    def add_text(self, name, text):
        pieces = [f'"{text[start : start + 200]}"' for start in range(0, len(text), 200)]
        self.records[name, "TXT"] = " ".join(pieces)

    def _serve(self):
        while True:
            data, client = self._socket.recvfrom(4096)
            query = dns.message.from_wire(data)
            question, response = query.question[0], dns.message.make_response(query)
            name, kind = question.name.to_text(omit_final_dot=True), question.rdtype.name
            self.asked.append(name)
            if (name, kind) in self.records:
                value = self.records[name, kind]
                response.answer.append(dns.rrset.from_text(question.name, 3600, "IN", kind, value))
            else:
                broken = name.endswith("broken.test")
                response.set_rcode(dns.rcode.SERVFAIL if broken else dns.rcode.NXDOMAIN)
            if not name.endswith("silent.test"):
                self._socket.sendto(response.to_wire(), client)
