"""Bringing a database to this release's schema."""

from importlib.resources import files

import sqlalchemy as sa

from foldin.errors import FoldinError
from foldin.store import tables
from foldin.store.connection.database import Database

SCHEMA_VERSION = "0004"
"""The latest migration. Knowing it spares most starts the import of Alembic."""
VERSION_TABLE = "foldin_version"

_FIRST_VERSION_TABLE = "alembic_version"
"""Where schema 0001 kept its version, as other applications do."""
_POSTGRES_LOCK = int.from_bytes(b"foldin")
_OWN_PLACE = "Give foldin a database of its own or, on Postgres, a schema: add ?options=-csearch_path%3DNAME to the URL"


def migrate(database: Database) -> None:
    """Apply the missing migrations, all or none. Processes that start together take turns."""
    try:
        with database.connect() as connection:
            if _is_current(connection):
                return
        with database.connect(writing=True) as connection:
            _upgrade(connection)
    except sa.exc.DatabaseError as error:
        cause = str(error.orig).partition("\n")[0]
        denied = getattr(error.orig, "sqlstate", "") in ("42501", "3F000")
        remedy = "Its role needs CREATE on the schema, and must own foldin's tables" if denied else _OWN_PLACE
        raise FoldinError("invalid_settings", f"Cannot use {database.description}: {cause}. {remedy}.") from None


def _is_current(connection: sa.Connection) -> bool:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return False
    version = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar() or ""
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
        connection.exec_driver_sql("BEGIN; SET LOCAL lock_timeout = 0; SET LOCAL statement_timeout = 0")
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_POSTGRES_LOCK)))
    present = set(sa.inspect(connection).get_table_names())
    if VERSION_TABLE not in present:
        if {_FIRST_VERSION_TABLE, "model_chunks", "tombstones"} <= present:
            connection.exec_driver_sql(f"CREATE TABLE {VERSION_TABLE} (version_num VARCHAR(32) NOT NULL PRIMARY KEY)")
            connection.exec_driver_sql(f"INSERT INTO {VERSION_TABLE} SELECT version_num FROM {_FIRST_VERSION_TABLE}")
            connection.exec_driver_sql(f"UPDATE {_FIRST_VERSION_TABLE} SET version_num = '0002'")  # which stops 0.1.0
        else:
            _check_suitable(connection, present)
    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    config.set_main_option("script_location", str(files("foldin_migrations")).replace("%", "%%"))
    command.upgrade(config, "head")  # which finds nothing to do if another process was first
    connection.exec_driver_sql("COMMIT")
    connection.invalidate()  # it has the settings of a migration


def _check_suitable(connection: sa.Connection, present: set[str]) -> None:
    """For a database that foldin has yet to move into."""
    if taken := sorted(present & tables.metadata.tables.keys()):
        detail = f"The database has another application's tables by names that foldin needs: {', '.join(taken)}."
        raise FoldinError("invalid_settings", f"{detail} {_OWN_PLACE}.")
    if connection.dialect.name != "sqlite":
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
        if encoding not in ("UTF8", "SQL_ASCII"):
            detail = f"The database's encoding is {encoding}, which cannot hold every id and title."
            raise FoldinError("invalid_settings", f"{detail} Make one with `createdb -E UTF8 -T template0`.")
