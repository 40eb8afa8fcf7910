"""The SQL database: the model, the ledger, the history and the junk queue.

Each module is a set of functions over one transaction. Only this package knows SQL.
"""

from bayesmilter.store.database import Database, Transaction

__all__ = ["Database", "Transaction"]
