"""Opening the database, as every command does first."""

from filelock import FileLock

from foldin.errors import FoldinError
from foldin.settings import Settings
from foldin.store import configuration
from foldin.store.connection import Database
from foldin.store.connection.migrate import migrate


def open_database(settings: Settings, *, serving: bool = False) -> Database:
    """Migrate, and store the settings that the database keeps.

    An unset one keeps what the database has. A server's event weights are the whole truth; a command only adds its.
    """
    try:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        settings.cache_dir.mkdir(mode=0o700, exist_ok=True)
        database = Database(settings)
        with FileLock(settings.cache_dir / "start.lock"):  # SQLite does not wait for a file that is being created
            migrate(database)
    except OSError as error:
        detail = f"FOLDIN_DATA_DIR: cannot use {settings.data_dir} ({error.strerror})."
        raise FoldinError("invalid_settings", detail) from None
    weights = settings.event_weights
    with database.write() as tx:
        configuration.set_event_weights(tx, weights or {}, reset=serving and weights is not None)
        if settings.rating_scale:
            configuration.set_scale(tx, settings.rating_scale, fixed=True)
    return database
