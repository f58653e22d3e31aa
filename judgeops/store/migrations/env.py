"""Alembic's entry point. `judgeops.store.database` supplies the connection and its transaction."""

from alembic import context

from judgeops.store.tables import all_tables

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=all_tables(),
    transactional_ddl=True,
    render_as_batch=True,
)
context.run_migrations()
