"""Each session's record and Learned's lessons, and outcomes by day."""

from alembic import op
from sqlalchemy import Column, Date, Double, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "saar_outcome_records",
        Column("name", Text, primary_key=True),
        Column("record", Text, nullable=False),
        Column("written", Date, nullable=False),
    )
    op.create_index("saar_outcome_records_written", "saar_outcome_records", ["written"])
    names = ("caller", "decision", "selector", "pool", "model")
    sums = ("sessions", "cost", "rated", "successes")
    op.create_table(
        "saar_outcomes",
        Column("day", Date, primary_key=True),
        *(Column(name, Text, primary_key=True) for name in names),
        *(Column(name, Double, nullable=False) for name in sums),
    )
