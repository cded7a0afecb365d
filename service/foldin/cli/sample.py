"""The demo's data: generated ratings of invented films, by generated viewers who each favour a genre or two."""

import json
import shlex
from pathlib import Path
from urllib.parse import quote

import numpy as np

from foldin.rules import Kind

_SERIES = {
    "Sci-Fi": ["Starfall Armada", "The Last Orbit", "Robots of Titan", "Signal from Andromeda", "Warp Runners"],
    "Romance": [
        "Letters to Lisbon",
        "A Kiss in April",
        "The Wedding Pact",
        "Two Hearts Ashore",
        "Love on Platform Nine",
    ],
    "Horror": ["The Cellar Door", "Graveyard Whispers", "Night of the Hollow", "Blood Moon Manor", "The Pale Guest"],
    "Western": ["Dust and Spurs", "Showdown at Red Mesa", "The Lone Marshal", "Rattlesnake Trail", "Outlaw Canyon"],
    "Animation": ["Pip the Penguin", "The Bouncing Bunnies", "Dragon Daycare", "Captain Cupcake", "Tiny Tugboat"],
    "Crime": ["The Harbour Heist", "Cold Case Nine", "Alibi at Midnight", "The Counterfeit King", "Precinct Zero"],
}
_PARTS = ["", " II", " III", ": Origins", ": The Return", ": The Final Chapter"]
_VIEWERS = 900


def write_files(folder: Path) -> dict[Kind, Path]:
    films = [(genre, series + part) for genre, names in _SERIES.items() for series in names for part in _PARTS]
    items = [
        {"item_id": str(number), "title": title, "categories": [genre], "metadata": {"generated": True}}
        for number, (genre, title) in enumerate(films, 1)
    ]
    paths: dict[Kind, Path] = {"items": folder / "films.json", "ratings": folder / "ratings.json"}
    paths["items"].write_text(json.dumps(items))
    paths["ratings"].write_text(json.dumps(_ratings(len(films))))
    return paths


def _ratings(films: int) -> list[dict[str, object]]:
    random = np.random.default_rng(0)
    series = np.arange(films) // len(_PARTS)
    genres = series // (films // len(_PARTS) // len(_SERIES))
    fame = random.lognormal(0, 0.15, series[-1] + 1)[series] / (1 + 0.4 * (np.arange(films) % len(_PARTS)))
    quality = random.normal(0, 0.3, films)
    rows: list[dict[str, object]] = []
    for viewer in range(1, _VIEWERS + 1):
        taste = np.full(len(_SERIES), -0.6)
        taste[random.choice(len(_SERIES), random.integers(1, 3), replace=False)] = 1.0
        liking = taste[genres] + random.normal(0, 0.45, series[-1] + 1)[series]
        appeal = fame * np.exp(1.7 * liking)
        seen = random.choice(
            films, min(80, 8 + int(random.lognormal(2.6, 0.7))), replace=False, p=appeal / appeal.sum()
        )
        stars = np.clip(np.rint(2.8 + 1.2 * liking[seen] + quality[seen] + random.normal(0, 0.5, len(seen))), 1, 5)
        rows += [
            {"user_id": f"viewer-{viewer}", "item_id": str(film + 1), "rating": float(rating)}
            for film, rating in zip(seen, stars, strict=True)
        ]
    return rows


def tour(url: str, key: str) -> str:
    first = _SERIES["Sci-Fi"][0]
    return f"""
The demo is ready. Its data is generated, and is deleted when you stop it with Ctrl-C.

Open the dashboard, and rate a few films in its explorer:

    {url}/#key={quote(key, safe="")}

Or give "{first}" five stars from another terminal, and get a personal list:

    KEY={shlex.quote(key)}
    curl -H "Authorization: Bearer $KEY" {url}/v1/ratings -d '{{"user_id": "me", "item_id": "1", "rating": 5}}'
    curl -H "Authorization: Bearer $KEY" '{url}/v1/users/me/recommendations?n=5&details=true'

Its placements, "home" and "trending", have two weeks of generated traffic, and "home" has an experiment.
Every route is described at {url}/docs
"""
