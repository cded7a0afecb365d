from importlib.resources import files

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from foldin.settings import Settings
from foldin.startup import open_database
from foldin.store import tables
from foldin.store.connection.migrate import SCHEMA_VERSION, VERSION_TABLE


def test_the_migrations_make_the_tables_that_the_code_expects(site):
    database = open_database(Settings(data_dir=site.data_dir, database_url=site.database_url))
    with database.connect() as connection:
        assert (
            compare_metadata(
                MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE}), tables.metadata
            )
            == []
        )
    database.close()
    assert ScriptDirectory(str(files("foldin_migrations"))).get_current_head() == SCHEMA_VERSION


def test_commits_are_durable_whatever_the_databases_default(site):
    if site.database_url:
        site.sql(f"ALTER DATABASE {site.database_url.rpartition('/')[2]} SET synchronous_commit = off")
    database = open_database(Settings(data_dir=site.data_dir, database_url=site.database_url))
    with database.write() as tx:
        if site.database_url:
            assert tx.rows("SELECT current_setting('synchronous_commit')") == [("on",)]
        else:
            assert tx.rows("PRAGMA synchronous") + tx.rows("PRAGMA journal_mode") == [(2,), ("wal",)]
    database.close()


def test_another_applications_tables_are_left_alone_or_refused_by_name(site):
    site.data_dir.mkdir()
    site.sql("CREATE TABLE alembic_version AS SELECT 'fe12' AS version_num")
    site.sql("CREATE TABLE users (name text)")
    done = site.run("keys", "list")
    assert (done.returncode, "names that foldin needs: users." in done.stderr) == (1, True), done.stderr
    site.sql("ALTER TABLE users RENAME TO people")
    assert site.json("keys", "list") == {"items": []}
    assert site.sql("SELECT * FROM alembic_version") == [("fe12",)]
