"""The first schema."""

import secrets
from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, String, Table, Text
from sqlalchemy.types import TypeEngine

from bayesmilter.store.columns import BLOB, LONG_TEXT, TABLE_OPTIONS, WIDE_KEY

revision = "0001"
down_revision = None

_TYPES: dict[str, TypeEngine[Any]] = {
    "id": String(32),
    "word": String(16),
    "name": String(255),
    "text": Text(),
    "long_text": LONG_TEXT,
    "blob": BLOB,
    "flag": Boolean(),
    "integer": Integer(),
    "wide": BigInteger(),
    "wide_key": WIDE_KEY,
    "real": Double(),
}


def _create(name: str, keys: int, indexed: str = "", optional: str = "", /, **kinds: str) -> Table:
    """The first `keys` columns make the primary key."""
    columns = [
        Column(
            column,
            _TYPES[kind],
            primary_key=number < keys,
            autoincrement=False,
            nullable=column == optional,
            index=column in indexed.split(),
        )
        for number, (column, kind) in enumerate(kinds.items())
    ]
    return op.create_table(name, *columns, **TABLE_OPTIONS)


def upgrade() -> None:
    model = _create(
        "model",
        1,
        id="integer",
        generation="wide",
        personal_generation="wide",
        sequence="wide",
        unfitted="wide",
        feature_version="wide",
        taught_ham="wide",
        taught_spam="wide",
        counted_ham="wide",
        counted_spam="wide",
        rule="word",
        changed_at="real",
        secret="blob",
        fit="blob",
    )
    _create("tokens", 1, hash="wide_key", ham="wide", spam="wide", weight="wide")
    _create("changes", 1, generation="wide_key", at="real", entries="blob")
    _create(
        "ledger",
        1,
        "sequence",
        "weights",
        identity="id",
        sequence="wide",
        label="word",
        automatic="flag",
        features="blob",
        weights="blob",
    )
    _create(
        "reports",
        1,
        "identity reporter at",
        sequence="wide_key",
        identity="id",
        reporter="name",
        at="real",
        source="word",
        label="word",
        held="word",
        approved="flag",
        surprising="flag",
        verified="flag",
        author="name",
        message_id="name",
        subject="text",
    )
    _create(
        "pending",
        1,
        "due",
        identity="id",
        due="real",
        source="word",
        label="word",
        recipient="name",
        author="name",
        message_id="name",
        subject="text",
        features="blob",
    )
    _create(
        "history",
        1,
        "queue_id message_id",
        "other_filter",
        id="id",
        queue_id="name",
        message_id="name",
        verdict="word",
        reason="word",
        action="word",
        points="real",
        log_odds="real",
        other_filter="flag",
        client="name",
        sender="name",
        author="name",
        identity="id",
        subject="text",
        recipients="long_text",
        search="long_text",
        evidence="blob",
    )
    _create("tallies", 3, hour="integer", verdict="word", points="integer", messages="wide")
    _create(
        "held",
        1,
        "scan_id owner",
        id="id",
        scan_id="id",
        owner="name",
        recipient="name",
        sender="name",
        author="name",
        points="real",
        log_odds="real",
        claimed_until="real",
        digested="flag",
        subject="text",
        error="text",
        search="text",
        envelope="blob",
    )
    _create("held_content", 2, scan_id="id", part="integer", data="blob")
    _create(
        "accounts",
        1,
        "owner",
        id="id",
        owner="name",
        server="name",
        version="wide",
        last_good="real",
        error="text",
        cursors="long_text",
    )
    _create("sightings", 2, "at", account="id", delivery="id", place="word", at="real")
    _create("leases", 1, name="id", holder="id", until="real")
    _create("audit", 1, id="id", actor="name", owner="name", action="word", detail="text")
    empty = dict.fromkeys(model.columns.keys(), 0)
    op.bulk_insert(model, [empty | {"rule": "", "secret": secrets.token_bytes(32), "fit": b""}])
