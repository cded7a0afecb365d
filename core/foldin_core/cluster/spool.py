"""Records on disk."""

import tempfile
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Spool:
    """An array of records in a file without a name, which goes when this object or its process does."""

    def __init__(self, folder: Path, **fields: str) -> None:
        self._record = np.dtype(list(fields.items()))
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def write(self, start: int, *columns: NDArray[Any]) -> None:
        self._file.seek(start * self._record.itemsize)
        self._file.write(np.rec.fromarrays(columns, self._record).data)

    def read(self, start: int, stop: int) -> list[NDArray[Any]]:
        """A contiguous array for each field."""
        self._file.seek(start * self._record.itemsize)
        records = np.frombuffer(self._file.read((stop - start) * self._record.itemsize), self._record)
        return [records[name].copy() for name in self._record.names or ()]
