"""The tables that nodes share besides the model."""

from sqlalchemy import Double

from bayesmilter.store.schema.parts import ID, key, plain, table

leases = table("leases", key("name", ID), *plain(ID, "holder"), *plain(Double(), "until"))
