"""Model versions: a report, and the model's files in chunks."""

from pathlib import Path
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa

from foldin import clock
from foldin.errors import FoldinError
from foldin.store import jobs, tables
from foldin.store.connection import Database, Transaction, let_others_write
from foldin.store.placements import list_placements

_CHUNK_BYTES = 4 * 2**20
_models, _chunks = tables.models.c, tables.model_chunks.c


class Version(NamedTuple):
    version: int
    name: str
    report: dict[str, Any]
    bytes: int
    created_at: int


def list_versions(tx: Transaction, *conditions: sa.ColumnElement[bool]) -> list[Version]:
    """Newest first."""
    rows = tx.execute(tables.models.select().where(*conditions).order_by(_models.version.desc()))
    return [Version._make(row)._replace(report=orjson.loads(row.report)) for row in rows]


def get_version(tx: Transaction, version: int) -> Version:
    for found in list_versions(tx, _models.version == version):
        return found
    raise FoldinError("not_found", f"There is no model version {version}. The model list shows those that are kept.")


def active_version(tx: Transaction) -> Version | None:
    return get_version(tx, tx.state.active_version) if tx.state.active_version else None


def upload(database: Database, name: str, folder: Path) -> int:
    """Store a folder's files and return their size. They belong to no version until `add_version`."""
    size = 0
    for path in sorted(folder.iterdir()):
        with path.open("rb") as file:
            for position, data in enumerate(iter(lambda: file.read(_CHUNK_BYTES), b"")):
                with database.write() as tx:
                    tx.execute(
                        tables.model_chunks.insert().values(name=name, file=path.name, position=position, data=data)
                    )
                size += len(data)
                let_others_write()
    return size


def download(database: Database, version: Version, folder: Path) -> None:
    with database.read() as tx:
        get_version(tx, version.version)
        sql = "SELECT file, data FROM model_chunks WHERE name = ? ORDER BY file, position"
        for ((file_name, data),) in tx.batches(sql, version.name, size=1):
            with (folder / file_name).open("ab") as file:
                file.write(data)


def add_version(tx: Transaction, name: str, report: dict[str, Any], size: int) -> int:
    version = int(tx.execute(sa.select(sa.func.max(_models.version))).scalar() or 0) + 1
    values = {"name": name, "report": orjson.dumps(report).decode(), "bytes": size, "created_at": clock.now()}
    tx.execute(tables.models.insert().values(version=version, **values))
    return version


def activate(tx: Transaction, version: int, *, pinned: bool) -> None:
    tx.update_state(active_version=version, pinned=pinned)
    tx.announce("model")


def roll_back(tx: Transaction, version: int) -> Version:
    """Activate and pin a version. Open jobs are cancelled, so that none of them undoes it."""
    found = get_version(tx, version)
    for job in jobs.open_jobs(tx):
        jobs.finish(tx, job.id, "cancelled", error=f"Version {version} was activated while this job was open.")
    activate(tx, version, pinned=True)
    return found


def forget_old_versions(tx: Transaction, keep: int) -> None:
    """Of those that the gate refused only the latest stays, or a run of them would push out every good one."""
    versions = list_versions(tx)
    refused = set(tx.execute(sa.select(tables.jobs.c.model_version).where(tables.jobs.c.status == "failed")).scalars())
    kept = [found for found in versions if found is versions[0] or found.version not in refused][:keep]
    in_use = {tx.state.active_version}.union(*(row.model_versions for row in list_placements(tx)))
    old = [found.version for found in versions if found not in kept and found.version not in in_use]
    tx.execute(tables.models.delete().where(_models.version.in_(old)))


def delete_stray_chunk(tx: Transaction) -> bool:
    """Remove one chunk that no version owns; False if there is none. A running job may still claim its own."""
    stray = sa.select(_chunks.name, _chunks.file, _chunks.position).where(_chunks.name.not_in(sa.select(_models.name)))
    for job in jobs.open_jobs(tx):
        stray = stray.where(~_chunks.name.startswith(f"{job.id}-"))
    found = tx.execute(stray.limit(1)).first()
    if found:
        tx.run("DELETE FROM model_chunks WHERE name = ? AND file = ? AND position = ?", *found)
    return found is not None
