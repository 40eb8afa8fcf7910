"""What the tables are made from."""

from typing import Any

from sqlalchemy import Column, MetaData, String, Table
from sqlalchemy.types import TypeEngine

from bayesmilter.store.columns import TABLE_OPTIONS

metadata = MetaData()
ID = String(32)
WORD = String(16)
NAME = String(255)


def table(name: str, *columns: Column[Any]) -> Table:
    return Table(name, metadata, *columns, **TABLE_OPTIONS)


def key(name: str, kind: TypeEngine[Any]) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def plain(kind: TypeEngine[Any], names: str, index: bool = False) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False, index=index) for name in names.split()]
