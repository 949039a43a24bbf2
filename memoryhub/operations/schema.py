"""Inspecting the database's actual tables and migrations, which differ from the models before an upgrade."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from memoryhub.core import sql

Migration = tuple[str, str]

quote = connection.ops.quote_name


def applied() -> list[Migration]:
    return sorted(MigrationRecorder(connection).applied_migrations())


def pending() -> list[Migration]:
    return sorted(MigrationLoader(None).graph.nodes.keys() - set(applied()))


def unknown(migrations: Collection[Migration]) -> list[Migration]:
    """The migrations that this version does not have, and so come from a later one."""
    return sorted(set(migrations) - MigrationLoader(None).graph.nodes.keys())


def update_pgvector() -> None:
    """Bring the database's pgvector up to the version that the server has."""
    if sql.rows("""
        SELECT 1 FROM pg_available_extensions, pg_extension_update_paths('vector')
        WHERE name = 'vector' AND source = installed_version AND target = default_version AND path IS NOT NULL
    """):
        sql.execute("ALTER EXTENSION vector UPDATE")


def tables() -> list[str]:
    """The hub's own tables. The database may hold others."""
    state = MigrationLoader(None).project_state(applied())
    return sorted({model._meta.db_table for model in state.apps.get_models(include_auto_created=True)})


def columns(table: str) -> list[str]:
    """The table's columns, without the generated ones."""
    found = sql.rows(
        """
        SELECT attname FROM pg_attribute
        WHERE attrelid = %(table)s::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum
        """,
        {"table": table},
    )
    return [name for (name,) in found]


def sequences(table: str) -> dict[str, int]:
    found = sql.rows(
        """
        SELECT attname, last_value FROM pg_attribute JOIN pg_sequences
            ON format('%%I.%%I', schemaname, sequencename) = pg_get_serial_sequence(%(table)s, attname)
        WHERE attrelid = %(table)s::regclass AND attidentity <> '' AND last_value IS NOT NULL
        """,
        {"table": table},
    )
    return dict(found)


def migrate_to(wanted: Collection[Migration]) -> None:
    """Migrate backwards and forwards until exactly these migrations are applied."""
    executor = MigrationExecutor(connection)
    whole = [step for step, _ in executor.migration_plan(executor.loader.graph.leaf_nodes(), clean_start=True)]
    had = set(applied())
    surplus, missing = had - set(wanted), set(wanted) - had
    for plan in (
        [(step, True) for step in reversed(whole) if (step.app_label, step.name) in surplus],
        [(step, False) for step in whole if (step.app_label, step.name) in missing],
    ):
        if plan:
            MigrationExecutor(connection).migrate([], plan)


@contextmanager
def without_constraints(tables: Collection[str]) -> Iterator[None]:
    """Within a transaction, set aside foreign keys, indexes and triggers, and put them back at the end.

    Checking and indexing a whole table once is much faster than doing so for each row.
    """
    pairs = sql.rows(
        """
        SELECT format('ALTER TABLE %%s DROP CONSTRAINT %%I', conrelid::regclass, conname),
               format('ALTER TABLE %%s ADD CONSTRAINT %%I %%s', conrelid::regclass, conname, pg_get_constraintdef(oid))
        FROM pg_constraint WHERE contype = 'f' AND conrelid = ANY(%(tables)s::regclass[])
        UNION ALL
        SELECT format('DROP INDEX %%s', indexrelid::regclass), pg_get_indexdef(indexrelid)
        FROM pg_index WHERE NOT indisunique AND indrelid = ANY(%(tables)s::regclass[])
        UNION ALL
        SELECT format('ALTER TABLE %%s DISABLE TRIGGER %%I', tgrelid::regclass, tgname),
               format('ALTER TABLE %%s ENABLE TRIGGER %%I', tgrelid::regclass, tgname)
        FROM pg_trigger WHERE NOT tgisinternal AND tgrelid = ANY(%(tables)s::regclass[])
        """,
        {"tables": list(tables)},
    )
    for setting_aside, _ in pairs:
        sql.execute(setting_aside)
    yield
    for _, putting_back in pairs:
        sql.execute(putting_back)
