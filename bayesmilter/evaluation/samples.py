"""Labelled mail, read once and kept as features."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz

from bayesmilter.learning.order import interleave
from bayesmilter.learning.readable import try_reading
from bayesmilter.mail.mailboxes import Stored, contents
from bayesmilter.mail.message import parse
from bayesmilter.types import Features, Label, Summary


@dataclass(frozen=True, slots=True)
class Sample:
    name: str
    label: Label
    features: Features
    summary: Summary
    arrived: float = math.nan


def read_samples(
    mail: Iterable[tuple[Label, Stored]], secret: bytes, skipped: Callable[[str], None]
) -> list[Sample]:
    samples = []
    for label, stored in mail:
        for _, content in contents([stored], skipped):
            reading = try_reading(stored.name, content, secret, skipped)
            if not reading:
                continue
            features = reading.features._replace(lines="")
            samples.append(Sample(stored.name, label, features, reading.summary, _arrival(content)))
    return samples


def by_arrival(samples: list[Sample]) -> list[Sample]:
    """Mail without a readable date is spread evenly among the rest, as is mail of one moment."""
    mixed = interleave(*[[s for s in samples if s.label == label] for label in ("ham", "spam")])
    dated = sorted((s for s in mixed if not math.isnan(s.arrived)), key=lambda s: s.arrived)
    return interleave(dated, [s for s in mixed if math.isnan(s.arrived)])


def _arrival(content: bytes) -> float:
    """The topmost Received date, which the sender cannot choose, or else Date."""
    fields = parse(content).fields
    stamps = [value.rpartition(";")[2] for value in fields.get("received", [])[:5]]
    for stamp in stamps + fields.get("date", []):
        try:
            if moment := parsedate_tz(stamp[:200]):
                return mktime_tz(moment)
        except (ValueError, OverflowError):
            continue
    return math.nan
