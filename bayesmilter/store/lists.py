"""Senders that were allowed or denied from the console, or by a recipient."""

from typing import Literal, NamedTuple, get_args

from sqlalchemy import delete, select

from bayesmilter.config.policy import AccessList, AllowList, Recipient
from bayesmilter.config.senders import Sender, parse_sender
from bayesmilter.store import versions
from bayesmilter.store.columns import named_row, storable
from bayesmilter.store.database import Transaction
from bayesmilter.store.schema import lists
from bayesmilter.store.statements import insert_rows

Kind = Literal["allow", "allow-unverified", "deny"]


class ListEntry(NamedTuple):
    """`owner` is the user whose entry it is, or empty if it holds for the whole site."""

    owner: str
    sender: str
    kind: Kind
    actor: str
    at: float


def put(tx: Transaction, entry: ListEntry) -> None:
    stored = entry._replace(owner=storable(entry.owner), actor=storable(entry.actor))
    insert_rows(tx, lists, [stored._asdict()], on_conflict="replace")
    versions.change(tx, "lists")


def find(tx: Transaction, owner: str | None = None) -> list[ListEntry]:
    query = select(lists).order_by(lists.c.owner, lists.c.sender)
    if owner is not None:
        query = query.where(lists.c.owner == storable(owner))
    return [named_row(ListEntry, row) for row in tx.execute(query)]


def by_owner(tx: Transaction) -> dict[str, Recipient]:
    senders: dict[str, dict[Kind, list[Sender]]] = {}
    for entry in find(tx):
        kinds = senders.setdefault(entry.owner, {kind: [] for kind in get_args(Kind)})
        kinds[entry.kind].append(parse_sender(entry.sender))
    return {
        owner: Recipient(
            allow=AllowList(
                senders=tuple(kinds["allow"]), unverified_senders=tuple(kinds["allow-unverified"])
            ),
            deny=AccessList(senders=tuple(kinds["deny"])),
        )
        for owner, kinds in senders.items()
    }


def remove(tx: Transaction, owner: str, sender: str) -> bool:
    same = (lists.c.owner == storable(owner)) & (lists.c.sender == storable(sender))
    versions.change(tx, "lists")
    return tx.execute(delete(lists).where(same)).rowcount == 1


def erase(tx: Transaction, user: str) -> int:
    versions.change(tx, "lists")
    return tx.execute(delete(lists).where(lists.c.owner == storable(user))).rowcount
