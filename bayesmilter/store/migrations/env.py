"""Alembic's entry point. `store.migrate` supplies the open transaction."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
