"""The format's version, the batches that were written, and spend by day."""

from alembic import op
from sqlalchemy import BigInteger, Column, Date, Integer, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    format_table = op.create_table("saar_format", Column("version", Integer, nullable=False))
    op.bulk_insert(format_table, [{"version": 1}])
    op.create_table(
        "saar_writers",
        Column("writer", Text, primary_key=True),
        Column("last_batch", BigInteger, nullable=False),
    )
    names = ("caller", "user_name", "pool", "decision")
    counts = (
        "calls",
        "cost_billionths",
        "prompt_tokens",
        "cached_tokens",
        "cache_creation_tokens",
        "completion_tokens",
        "estimated_calls",
        "estimated_cost_billionths",
    )
    op.create_table(
        "saar_spend",
        Column("day", Date, primary_key=True),
        *(Column(name, Text, primary_key=True) for name in names),
        *(Column(name, BigInteger, nullable=False) for name in counts),
        sqlite_with_rowid=False,
    )
