"""The admin key: the one in the settings, or one that is generated at the first start and kept in a file."""

from pathlib import Path

from filelock import FileLock

from foldin.settings import Settings
from foldin.store import api_keys


def admin_key_file(settings: Settings) -> Path:
    return settings.data_dir / "admin-key"


def load_admin_key(settings: Settings) -> tuple[str, bool]:
    """The key, and whether it was generated just now."""
    if settings.admin_key:
        return settings.admin_key.get_secret_value(), False
    path = admin_key_file(settings)
    with FileLock(settings.cache_dir / "start.lock"):
        path.touch(0o600)
        if key := path.read_text().strip():
            return key, False
        key = api_keys.new_secret("admin")
        path.write_text(f"{key}\n")
        return key, True
