"""Alembic runs this file for `schema.migrate`, inside the transaction that it was given."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
