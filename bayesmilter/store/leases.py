"""Lets one node at a time do a job. A lease that is not renewed passes to another node."""

import time

from sqlalchemy import select, update

from bayesmilter.store.database import Transaction
from bayesmilter.store.schema import leases
from bayesmilter.store.statements import insert_rows


def take(tx: Transaction, name: str, holder: str, seconds: float) -> bool:
    """Takes the lease if it is free, or renews it if `holder` has it."""
    now = time.time()
    insert_rows(tx, leases, [(name, "", 0.0)], on_conflict="keep")
    open_to_us = (leases.c.name == name) & ((leases.c.holder == holder) | (leases.c.until < now))
    taking = update(leases).where(open_to_us).values(holder=holder, until=now + seconds)
    return tx.execute(taking).rowcount == 1


def is_free(tx: Transaction, name: str) -> bool:
    return (tx.scalar(select(leases.c.until).where(leases.c.name == name)) or 0) < time.time()


def give_up(tx: Transaction, name: str, holder: str) -> None:
    ours = (leases.c.name == name) & (leases.c.holder == holder)
    tx.execute(update(leases).where(ours).values(until=0))
