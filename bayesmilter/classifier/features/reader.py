"""Puts the families of tokens together as a message's features."""

import numpy as np

from bayesmilter.classifier.features.body import body_tokens
from bayesmilter.classifier.features.hashing import hash_lines
from bayesmilter.classifier.features.header import (
    Family,
    author_tokens,
    header_tokens,
    subject_tokens,
)
from bayesmilter.mail.message import Parsed, first
from bayesmilter.mail.mime import walk
from bayesmilter.types import Evidence, Features, Group, Reading, Summary

FEATURE_VERSION = 1
"""Raise it whenever a message would give other hashes: a stored model holds nothing else."""

GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"

_GROUPS = np.arange(len(Group), dtype=np.uint8)


def read(message: Parsed, summary: Summary, evidence: Evidence) -> Reading:
    """The evidence's client stands in for the Received line that Postfix has not added yet."""
    parts = walk(message.content, message.fields, message.body)
    words, structure, digest = body_tokens(parts)
    groups: list[list[Family]] = [
        [("", words)],
        header_tokens(message.fields, evidence),
        subject_tokens(summary.subject),
        author_tokens(first(message.fields, "from"), summary.author),
        structure,
        [("digest:", digest)],
    ]
    gtube = any(GTUBE in part.text for part in parts)
    return Reading(summary, _features(groups), evidence, gtube)


def _features(groups: list[list[Family]]) -> Features:
    pieces, sizes = [], []
    for families in groups:
        size = 0
        for prefix, tokens in families:
            if tokens:
                pieces.append(prefix + f"\n{prefix}".join(tokens))
                size += len(tokens)
        sizes.append(size)
    lines = "\n".join(pieces)
    features = Features(hash_lines(lines), _GROUPS.repeat(sizes), lines)
    ordered = features.keys.copy()
    ordered.sort()
    return _distinct(features) if np.count_nonzero(ordered[1:] == ordered[:-1]) else features


def _distinct(features: Features) -> Features:
    """Two tokens with one hash would count twice in one row."""
    kept = np.sort(np.unique(features.keys, return_index=True)[1])
    texts = features.texts()
    return Features(features.keys[kept], features.groups[kept], "\n".join(texts[i] for i in kept))
