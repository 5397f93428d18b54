"""A trial's scheduler, and the features that it needs. Earlier trials are all of `basic`."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    defaults = {"scheduler_name": "basic", "scheduler_label": "basic", "features": ""}
    for name, default in defaults.items():
        op.add_column("trials", sa.Column(name, sa.Text, nullable=False, server_default=default))
    op.drop_index("ix_trials_run_id_state_large_policy", "trials")
    op.create_index(
        "ix_trials_run_id_state_large_policy_scheduler_name",
        "trials",
        ["run_id", "state", "large", "policy", "scheduler_name"],
    )
