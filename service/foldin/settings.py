"""The settings, read from ``FOLDIN_*`` environment variables."""

import json
import math
import re
from pathlib import Path
from typing import Annotated, Literal

import limits
from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from foldin.errors import FoldinError
from foldin.rules import DISMISS, IMPRESSION, REFUND, Scale

DEFAULT_EVENT_WEIGHTS = {
    "view": 1.0,
    "click": 1.0,
    "play": 2.0,
    "like": 3.0,
    "bookmark": 3.0,
    "share": 3.0,
    "cart": 3.0,
    "purchase": 5.0,
    DISMISS: 0.0,
}
_PUBLIC_METADATA = ["url", "image", "image_url", "price", "currency", "brand", "author", "year"]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FOLDIN_", env_ignore_empty=True, frozen=True, allow_inf_nan=False)

    data_dir: Path = Path("foldin-data")
    database_url: SecretStr | None = None
    admin_key: SecretStr | None = None
    rating_scale: Annotated[Scale | None, NoDecode] = None
    retrain_interval: float = Field(3600, ge=0)
    event_weights: Annotated[dict[str, float] | None, NoDecode] = None
    keep_models: int = Field(5, ge=2)
    dask_scheduler: str | None = None
    cors_origins: Annotated[list[str], NoDecode] = ["*"]
    public_metadata: Annotated[list[str], NoDecode] = _PUBLIC_METADATA
    trusted_proxies: str = "127.0.0.1,::1"
    token_rate_limit: str = "600/minute"
    public_rate_limit: str = "1200/minute"
    client_timeout: float = Field(30, gt=0)
    keep_alive: float = Field(75, gt=0)
    threads: int | None = Field(None, ge=1, le=1024)
    max_body_bytes: int = Field(16 * 2**20, gt=0)
    max_upload_bytes: int = Field(2 * 2**30, gt=0)
    max_file_bytes: int = Field(20 * 10**9, gt=0)
    max_queued_rows: int = Field(100_000, gt=0)
    log_format: Literal["text", "json"] = "text"
    access_log: bool = False

    @field_validator("admin_key")
    @classmethod
    def _fits_in_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        if key and not re.fullmatch(r"[!-~]+", key.get_secret_value()):
            raise ValueError("use printable ASCII characters without spaces")
        return key

    @field_validator("rating_scale", mode="before")
    @classmethod
    def _parse_scale(cls, text: object) -> object:
        if not isinstance(text, str):
            return text
        match = re.fullmatch(r"\s*(-?\d+(?:\.\d+)?)\s*\.\.\s*(-?\d+(?:\.\d+)?)\s*", text)
        if not match or not -1e9 <= float(match[1]) < float(match[2]) <= 1e9:
            raise ValueError("write the lowest and the highest rating, like 1..5")
        return Scale(float(match[1]), float(match[2]))

    @field_validator("event_weights", mode="before")
    @classmethod
    def _parse_weights(cls, text: object) -> object:
        if not isinstance(text, str):
            return text
        if text.lstrip().startswith("{"):
            return json.loads(text)
        if not all("=" in entry for entry in text.split(",")):
            raise ValueError("write types and weights like rent=4,view=0.5")
        return dict(entry.split("=", 1) for entry in text.split(","))

    @field_validator("event_weights")
    @classmethod
    def _check_weights(cls, given: dict[str, float] | None) -> dict[str, float] | None:
        if given is None:
            return None
        weights = {name.strip().lower(): weight for name, weight in given.items()}
        weights = {name: weight for name, weight in weights.items() if weight or name not in (IMPRESSION, REFUND)}
        for name, weight in weights.items():
            if name in ("rating", "all", DISMISS, IMPRESSION, REFUND) or not re.fullmatch(r"\w[\w .:-]{0,63}", name):
                raise ValueError(f"{name!r} cannot be given a weight")
            if not (math.isfinite(weight) and 0 <= weight <= 1e6):
                raise ValueError(f"the weight of {name} must be between 0 and 1,000,000")
        return weights

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _parse_origins(cls, text: object) -> object:
        return [origin.strip().rstrip("/") for origin in text.split(",")] if isinstance(text, str) else text

    @field_validator("public_metadata", mode="before")
    @classmethod
    def _parse_names(cls, text: object) -> object:
        return [name.strip() for name in text.split(",") if name.strip()] if isinstance(text, str) else text

    @field_validator("token_rate_limit", "public_rate_limit")
    @classmethod
    def _check_rate(cls, text: str) -> str:
        try:
            limits.parse_many(text)
        except ValueError:
            raise ValueError("write a rate like 600/minute, or several like 10/second;1000/hour") from None
        return text

    @property
    def sqlite_file(self) -> Path:
        return self.data_dir.absolute() / "foldin.db"

    @property
    def cache_dir(self) -> Path:
        return self.data_dir / "cache"


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        # The values stay out of the message: they may be secrets.
        problems = [
            f"FOLDIN_{str(problem['loc'][0]).upper()}: {problem['msg'].removeprefix('Value error, ')}"
            for problem in error.errors()
        ]
        raise FoldinError("invalid_settings", "; ".join(problems)) from None
