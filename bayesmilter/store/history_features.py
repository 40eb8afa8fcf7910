"""The features of each scanned message, so that it can be learned when its bytes are gone."""

from collections.abc import Mapping

from sqlalchemy import select

from bayesmilter.classifier.features import FEATURE_VERSION
from bayesmilter.store.columns import batches, unpack
from bayesmilter.store.database import Transaction
from bayesmilter.store.schema import history_features
from bayesmilter.store.statements import insert_tuples
from bayesmilter.types import Features


def add(tx: Transaction, packed: Mapping[str, bytes]) -> None:
    """`packed` has the features by scan id."""
    rows = [(scan_id, FEATURE_VERSION, packed[scan_id]) for scan_id in sorted(packed)]
    # The database copies a whole statement's values, and each row has several kilobytes.
    for some in batches(rows, 50):
        insert_tuples(tx, history_features, some, on_conflict="keep")


def find(tx: Transaction, scan_id: str) -> Features | None:
    """Those of another version would mean nothing to the model."""
    c = history_features.c
    packed = tx.scalar(select(c.features).where(c.id == scan_id, c.version == FEATURE_VERSION))
    return None if packed is None else unpack(packed)
