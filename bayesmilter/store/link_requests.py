"""Limits how often a recipient can have a fresh link mailed, over all nodes."""

import time

from sqlalchemy import delete, update

from bayesmilter.store.clock import lapsed
from bayesmilter.store.columns import storable
from bayesmilter.store.database import Transaction
from bayesmilter.store.schema import link_requests
from bayesmilter.store.statements import insert_rows


def claim(tx: Transaction, owner: str, seconds: float) -> bool:
    """True once in so many seconds."""
    owner, c = storable(owner), link_requests.c
    insert_rows(tx, link_requests, [{"owner": owner, "until": 0.0}], on_conflict="keep")
    free = update(link_requests).where(c.owner == owner, lapsed(c.until, seconds))
    return tx.execute(free.values(until=time.time() + seconds)).rowcount == 1


def forget(tx: Transaction, owner: str) -> None:
    tx.execute(delete(link_requests).where(link_requests.c.owner == storable(owner)))
