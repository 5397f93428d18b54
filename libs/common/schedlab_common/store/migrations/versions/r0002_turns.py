"""Turns by user and by run, in place of a work queue; and the record of lost files."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for name in ("turn", "large_turn"):
        op.add_column("runs", sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))
        op.create_index(f"ix_runs_{name}", "runs", [name])
    unfinished = sa.text("ended_us IS NULL")
    op.create_index(
        "ix_runs_in_line",
        "runs",
        ["user_name", "turn", "number"],
        sqlite_where=unfinished,
        postgresql_where=unfinished,
    )
    op.drop_index("ix_trials_run_id_state", "trials")
    op.create_index(
        "ix_trials_run_id_state_large_policy", "trials", ["run_id", "state", "large", "policy"]
    )
    op.add_column("runs", sa.Column("earlier_ended_us", sa.BigInteger))
    op.add_column("inputs", sa.Column("lost", sa.Text))
    op.add_column("trials", sa.Column("lost", sa.Text))
    lost = sa.text("lost IS NOT NULL")
    op.create_index(
        "ix_trials_lost", "trials", ["run_id"], sqlite_where=lost, postgresql_where=lost
    )
    op.execute(
        "UPDATE trials SET state = 'waiting', due_us = NULL, attempt = attempt - 1 "
        "WHERE state = 'queued'"
    )
