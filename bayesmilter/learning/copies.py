"""Finds near copies of reported mail: the same text, whoever sends it.

One lesson cannot make the model junk a short, bland message without making it junk good mail too,
so reported texts are remembered. A text is a set of pairs of neighbouring words, and its sketch is
the smallest of their hashes, from which the overlap of two texts can be estimated (Broder, 1997).
"""

import math
from collections.abc import Sequence

import numpy as np

from bayesmilter.classifier.scoring import Model
from bayesmilter.store.reports import Sketched
from bayesmilter.types import ADMIN_SOURCES, USER_SOURCES, Features, Group, Label

SKETCH_SIZE = 32
MIN_WORDS = 10
RESEMBLANCE = 0.6
"""The share of their pairs that near copies have in common."""
FIRMLY_HAM = -10.0
"""In log odds. Phishing copies real mail, which must not be junked for resembling it."""
REMEMBERED = 2000
"""The newest reports of each label, from users and again from the admin."""
REMEMBERED_SOURCES = (*ADMIN_SOURCES, *USER_SOURCES)
"""Not traps, to which a stranger could send a copy of anything."""

_HASH = np.dtype("<u4")
_MIXER = np.array(0x5851F42D4C957F2D)
_UPPER_HALF = np.array(32)


def sketch(features: Features) -> bytes:
    """Empty for a text that is too short to be told from others."""
    words = features.keys[: features.groups.tobytes().count(Group.BODY)]
    if len(words) < MIN_WORDS:
        return b""
    pairs = ((words[:-1] * _MIXER + words[1:]) >> _UPPER_HALF).astype(_HASH)
    pairs.sort()
    return bytes(pairs[:SKETCH_SIZE].data)


class Copies:
    """An index of sketches, each with the report that it came from."""

    def __init__(self, reports: Sequence[Sketched] = ()) -> None:
        self._reports = reports = sorted(reports)
        kinds: dict[tuple[str, Label, bool], int] = {}
        self._kinds = np.array([kinds.setdefault(_kind(each), len(kinds)) for each in reports])
        hashes = np.frombuffer(b"".join([report.sketch for report in reports]), _HASH)
        sizes = [len(report.sketch) // _HASH.itemsize for report in reports]
        order = hashes.argsort()
        self._hashes = hashes[order]
        self._owners = np.arange(len(reports), dtype=np.int32).repeat(sizes)[order]

    def of(self, features: Features) -> list[Sketched]:
        """The reports of which this message is a near copy, oldest first: one of each kind."""
        if not self._reports or not (own := sketch(features)):
            return []
        hashes = np.frombuffer(own, _HASH)
        starts, needed = self._hashes.searchsorted(hashes), RESEMBLANCE * len(hashes)
        if np.count_nonzero(self._hashes.take(starts, mode="clip") == hashes) < needed:
            return []
        ends = self._hashes.searchsorted(hashes, "right")
        owners = [self._owners[start:end] for start, end in zip(starts, ends, strict=True)]
        overlaps = np.bincount(np.concatenate(owners))
        likely = (overlaps >= needed).nonzero()[0]
        best_first = likely[overlaps[likely].argsort(kind="stable")[::-1]]
        _, firsts = np.unique(self._kinds[best_first], return_index=True)
        candidates = [self._reports[number] for number in sorted(best_first[firsts].tolist())]
        mine = set(hashes.tolist())
        return [each for each in candidates if _resemblance(mine, each.sketch) >= RESEMBLANCE]


def _kind(report: Sketched) -> tuple[str, Label, bool]:
    """Reports of one kind have one effect, so a campaign's thousands need not all be compared."""
    return report.reporter if report.source in USER_SOURCES else "", report.label, report.taught


def _resemblance(mine: set[int], other: bytes) -> float:
    theirs = set(np.frombuffer(other, _HASH).tolist())
    smallest = sorted(mine | theirs)[:SKETCH_SIZE]
    return len(mine.intersection(theirs, smallest)) / len(smallest)


def heeded(reports: Sequence[Sketched], log_odds: float) -> list[Sketched]:
    """Those that count against a message with this score."""
    return [report for report in reports if report.label == "ham" or log_odds > FIRMLY_HAM]


def raised(log_odds: float, reports: Sequence[Sketched], model: Model) -> float:
    """Just enough to junk a copy of mail that is taught as spam, and of none taught as ham."""
    if {report.label for report in reports if report.taught} != {"spam"}:
        return log_odds
    return max(log_odds, math.log(model.classifier.cost_ratio) + 0.1)
