"""Reads a message into tokens. The same message reads alike on the wire and in a mailbox."""

from bayesmilter.classifier.features.reader import FEATURE_VERSION, GTUBE, read

__all__ = ["FEATURE_VERSION", "GTUBE", "read"]
