"""Reads a message into tokens. The same message reads alike on the wire and in a mailbox."""

from bayesmilter.features.reader import FEATURE_VERSION, GTUBE, read, summarise

__all__ = ["FEATURE_VERSION", "GTUBE", "read", "summarise"]
