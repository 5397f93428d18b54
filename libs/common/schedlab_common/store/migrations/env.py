"""Alembic's entry point. `migrate` hands over a connection that is in a transaction."""

from alembic import context

from schedlab_common.store.schema import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    transactional_ddl=True,
)
context.run_migrations()
