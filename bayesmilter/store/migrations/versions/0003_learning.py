"""A report keeps the harm that it did, a sketch of its text, and how strongly it teaches."""

from alembic import op
from sqlalchemy import Column, Double

from bayesmilter.store.columns import BLOB

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("reports", Column("harm", Double(), nullable=False, server_default="0"))
    op.add_column("reports", Column("sketch", BLOB))
    for table in ("reports", "ledger"):
        op.add_column(table, Column("strength", Double(), nullable=False, server_default="1"))
