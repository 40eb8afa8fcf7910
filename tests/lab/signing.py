"""DKIM keys, published in the lab's DNS."""

import base64

import dkim
import nacl.signing

from tests.lab.basics import run


class Signer:
    def __init__(self, dns):
        self._dns = dns
        rsa = run("openssl", "genrsa", "-traditional", "2048")
        public = run("openssl", "rsa", "-pubout", "-outform", "DER", input=rsa)
        edwards = nacl.signing.SigningKey.generate()
        self._keys = {"rsa": rsa, "ed25519": base64.b64encode(bytes(edwards))}
        self.records = {
            kind: f"v=DKIM1; k={kind}; p={base64.b64encode(key).decode()}"
            for kind, key in (("rsa", public), ("ed25519", bytes(edwards.verify_key)))
        }

    def publish(self, domain):
        for kind, record in self.records.items():
            self._dns.add_text(f"{kind}._domainkey.{domain}", record)

    def seal(self, content, domain, results):
        """Adds the ARC set of a forwarder that found these results."""
        self.publish(domain)
        content = f"Authentication-Results: {domain}; {results}\r\n".encode() + content
        arguments = (b"rsa", domain.encode(), self._keys["rsa"], domain.encode())
        return b"".join(dkim.arc_sign(content, *arguments)) + content

    def sign(self, content, domain="sender.test", algorithm="rsa-sha256", style="relaxed", **more):
        if more.pop("publish", True) and not domain.endswith(
            ("silent.test", "broken.test", "keyless.test")
        ):
            self.publish(domain)
        kind = algorithm.partition("-")[0]
        signature = dkim.sign(
            *(content, kind.encode(), domain.encode(), self._keys[kind]),
            canonicalize=(style.encode(), style.encode()),
            signature_algorithm=algorithm.encode(),
            **more,
        )
        return signature + content
