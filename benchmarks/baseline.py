"""The service that a capable team would write instead: FastAPI, implicit, and one SQLite commit for each rating."""

import os
import secrets
import sqlite3
import time
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from fastapi import Depends, FastAPI, Header, HTTPException
from implicit.cpu.als import AlternatingLeastSquares
from pydantic import BaseModel
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.datasets import Dataset


class Rating(BaseModel):
    user_id: str
    item_id: str
    rating: float


def prepare(dataset: Dataset, folder: Path) -> None:
    """Fit and save what `create_app` serves. The number of sweeps does not change how fast it answers."""
    seen = sparse.csr_matrix((np.ones(len(dataset), np.float32), (dataset.users, dataset.items)))
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(128, iterations=1 if len(dataset) > 2_000_000 else 10, random_state=0)
        model.fit(seen, show_progress=False)
    model.save(folder / "baseline-model.npz")
    sparse.save_npz(folder / "baseline-seen.npz", seen, compressed=False)
    np.savez(folder / "baseline-ids.npz", users=dataset.user_ids, items=dataset.item_ids)


def create_app() -> FastAPI:
    threadpool_limits(1)
    key = f"Bearer {os.environ['FOLDIN_ADMIN_KEY']}"
    model, seen = AlternatingLeastSquares.load("baseline-model.npz"), sparse.load_npz("baseline-seen.npz")
    model.num_threads = 1  # its best for one user at a time
    ids = np.load("baseline-ids.npz")
    user_rows, item_ids = {name: row for row, name in enumerate(ids["users"].tolist())}, ids["items"].tolist()
    database = sqlite3.connect("baseline.db", isolation_level=None, check_same_thread=False)
    database.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE IF NOT EXISTS ratings"
        "(user_id TEXT, item_id TEXT, rating REAL, at REAL, PRIMARY KEY (user_id, item_id)) WITHOUT ROWID"
    )

    async def check_key(authorization: Annotated[str, Header()]) -> None:
        if not secrets.compare_digest(authorization, key):
            raise HTTPException(401)

    app = FastAPI(dependencies=[Depends(check_key)])

    @app.get("/v1/users/{user_id}/recommendations")
    async def recommend(user_id: str, n: int = 10) -> dict[str, Any]:
        row = user_rows[user_id]
        items, scores = model.recommend(row, seen[row], N=n)
        found = zip(items.tolist(), scores.tolist(), strict=True)
        return {"items": [{"item_id": item_ids[item], "score": score} for item, score in found]}

    @app.post("/v1/ratings")
    async def rate(row: Rating) -> dict[str, int]:
        values = (row.user_id, row.item_id, row.rating, time.time())
        database.execute("INSERT OR REPLACE INTO ratings VALUES (?, ?, ?, ?)", values)
        return {"accepted": 1}

    return app
