"""Runs, their trials and their inputs."""

import secrets
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(kind: Any, names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names.split()]


def _optional(kind: Any, names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names.split()]


def _of_run(table: str) -> sa.ForeignKeyConstraint:
    name = f"fk_{table}_run_id"
    return sa.ForeignKeyConstraint(["run_id"], ["runs.run_id"], name, ondelete="CASCADE")


def _index(table: str, *columns: str) -> None:
    op.create_index(f"ix_{table}_{'_'.join(columns)}", table, list(columns))


def upgrade() -> None:
    op.create_table(
        "runs",
        *_required(sa.Integer, "number"),
        *_required(sa.Text, "run_id name user_name request_hash experiment schedlab_version state"),
        *_optional(sa.Text, "request_id error"),
        *_optional(sa.BigInteger, "received_us parsed_us validated_us committed_us"),
        *_optional(sa.BigInteger, "started_us last_trial_us ended_us"),
        sa.PrimaryKeyConstraint("number", name="pk_runs"),
        sa.UniqueConstraint("run_id", name="uq_runs_run_id"),
        sa.UniqueConstraint("user_name", "request_id", name="uq_runs_user_name_request_id"),
    )
    _index("runs", "state")
    _index("runs", "ended_us")
    op.create_table(
        "trials",
        *_required(sa.Text, "run_id"),
        *_required(sa.Integer, "trial"),
        *_required(sa.Text, "policy label scenario sweep state"),
        *_required(sa.BigInteger, "seed"),
        *_required(sa.Boolean, "large telemetry"),
        *_required(sa.Integer, "attempt starts losses"),
        *_optional(sa.BigInteger, "due_us parked_us enqueued_us taken_us asked_us accepted_us"),
        *_optional(sa.BigInteger, "first_event_us finished_us stored_us"),
        *_optional(sa.Text, "simulator scheduler error summary queues tables_subject tables"),
        sa.PrimaryKeyConstraint("run_id", "trial", name="pk_trials"),
        _of_run("trials"),
    )
    _index("trials", "parked_us")
    _index("trials", "stored_us")
    _index("trials", "state", "run_id", "trial")
    _index("trials", "run_id", "state")
    _index("trials", "telemetry", "state", "stored_us")
    op.create_table(
        "inputs",
        *_required(sa.Text, "sha256 subject"),
        *_required(sa.BigInteger, "size_bytes first_sequence uploaded_us"),
        sa.PrimaryKeyConstraint("sha256", name="pk_inputs"),
    )
    op.create_table(
        "run_inputs",
        *_required(sa.Text, "run_id name sha256"),
        sa.PrimaryKeyConstraint("run_id", "name", name="pk_run_inputs"),
        _of_run("run_inputs"),
        sa.ForeignKeyConstraint(["sha256"], ["inputs.sha256"], "fk_run_inputs_sha256"),
    )
    _index("run_inputs", "sha256")
    op.create_table(
        "totals",
        *_required(sa.Text, "name"),
        *_required(sa.BigInteger, "value"),
        sa.PrimaryKeyConstraint("name", name="pk_totals"),
    )
    identity = op.create_table(
        "identity", *_required(sa.Text, "id"), sa.PrimaryKeyConstraint("id", name="pk_identity")
    )
    op.bulk_insert(identity, [{"id": secrets.token_hex(16)}])
