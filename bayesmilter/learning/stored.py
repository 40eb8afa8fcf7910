"""Reads mail that has been delivered, as opposed to mail on the wire."""

from bayesmilter.classifier import features
from bayesmilter.mail import headers
from bayesmilter.mail.identity import summarise
from bayesmilter.mail.message import parse
from bayesmilter.types import Client, Reading


def read_stored(content: bytes, secret: bytes) -> Reading:
    """DKIM is not checked again: keys expire. The result sealed in on arrival is used."""
    message = parse(content)
    summary = summarise(message)
    signature = headers.unseal(message.fields, summary.identity, secret)
    return features.read(message, summary, signature, Client())
