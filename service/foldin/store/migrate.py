"""Bringing a database to this release's schema."""

from importlib.resources import files

import sqlalchemy as sa

from foldin.errors import FoldinError
from foldin.store.database import Database

SCHEMA_VERSION = "0001"
"""The latest migration. Knowing it spares most starts the import of Alembic."""

_POSTGRES_LOCK = int.from_bytes(b"foldin")


def migrate(database: Database) -> None:
    """Apply the missing migrations, all or none. Processes that start together take turns."""
    try:
        with database.connect() as connection:
            if not _is_current(connection):
                _upgrade(connection)
    except sa.exc.DatabaseError as error:
        detail = f"Cannot use {database.description}: {error.orig}. foldin needs a sound database of its own."
        raise FoldinError("invalid_settings", detail) from None


def _is_current(connection: sa.Connection) -> bool:
    if not sa.inspect(connection).has_table("alembic_version"):
        return False
    version = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() or ""
    if version > SCHEMA_VERSION:
        raise FoldinError(
            "newer_database",
            f"The database has schema {version}, from a newer release of foldin; this one knows {SCHEMA_VERSION}. "
            "Upgrade foldin, or restore a backup. Nothing was changed.",
        )
    return version == SCHEMA_VERSION


def _upgrade(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA busy_timeout = 600000")
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.exec_driver_sql("BEGIN; SET LOCAL lock_timeout = 0")
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_POSTGRES_LOCK)))
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(files("foldin_migrations")).replace("%", "%%"))
    command.upgrade(config, "head")  # which finds nothing to do if another process was first
    connection.exec_driver_sql("COMMIT")
    connection.invalidate()  # it has the settings of a migration
