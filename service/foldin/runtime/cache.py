"""Local copies of what the database holds, as files that the workers on one machine map and share."""

import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import orjson
from filelock import FileLock

from foldin.settings import Settings

_CHECKSUMS = "checksums.json"


class FolderCache:
    """Holds one named folder at a time. A copy that is damaged or half written counts as missing."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._lock = FileLock(root.with_suffix(".lock"))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold this from looking for a folder until its files are mapped."""
        with ExitStack() as held:
            with suppress(OSError):  # where nothing can be written, nothing is replaced either
                held.enter_context(self._lock)
            yield

    def find(self, name: str) -> Path | None:
        folder = self._root / name
        with suppress(OSError, ValueError):
            if orjson.loads((folder / _CHECKSUMS).read_bytes()) == _checksums(folder):
                return folder
        return None

    def names(self) -> set[str]:
        return {folder.name for folder in self._root.glob("*")}

    @contextmanager
    def replace(self, name: str) -> Iterator[Path]:
        """Give an empty folder to fill, then drop all others. Processes that have mapped those keep their view."""
        folder = self._root / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        try:
            yield folder
            (folder / _CHECKSUMS).write_bytes(orjson.dumps(_checksums(folder)))
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        self.clear(keep=name)

    def clear(self, *, keep: str = "") -> None:
        for name in self.names() - {keep}:
            shutil.rmtree(self._root / name, ignore_errors=True)


def _checksums(folder: Path) -> dict[str, int]:
    return {path.name: _checksum(path) for path in folder.iterdir() if path.name != _CHECKSUMS}


def _checksum(path: Path) -> int:
    value = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            value = zlib.crc32(block, value)
    return value


@contextmanager
def scratch_folder(settings: Settings) -> Iterator[Path]:
    """A temporary folder on the data disk. If its owner is killed, `sweep_scratch` removes it."""
    with _scratch_root(settings) as root:
        folder = Path(tempfile.mkdtemp(dir=root))
        in_use = FileLock(folder / ".lock", thread_local=False)
        in_use.acquire()
    try:
        yield folder
    finally:
        with _scratch_root(settings):
            in_use.release()
            shutil.rmtree(folder, ignore_errors=True)


def sweep_scratch(settings: Settings) -> None:
    """Uploads and half-read files hold users' data, so they must not outlive their job."""
    with suppress(OSError), _scratch_root(settings) as root:
        for folder in root.iterdir():
            with suppress(TimeoutError), FileLock(folder / ".lock", timeout=0):
                shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _scratch_root(settings: Settings) -> Iterator[Path]:
    root = settings.cache_dir / "scratch"
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(root.with_suffix(".lock")):
        yield root
