"""What a retrain may be asked for."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from foldin.errors import FoldinError
from foldin_core.settings import Algorithm, TrainingSettings


class TrainingOptions(BaseModel):
    """Without `algorithm`, what is left out stays as in the active version. With it, it takes the default."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, json_schema_extra={"examples": [{"tune": True}]})

    algorithm: Algorithm | None = Field(None, description="The rating model's trainer.")
    factors: int | None = Field(None, ge=1, le=512, description="The length of the rating model's vectors.")
    epochs: int | None = Field(None, ge=1, le=10_000, description="Passes over the ratings.")
    learning_rate: float | None = Field(None, gt=0, description="For sgd and svdpp.")
    regularization: float | None = Field(None, ge=0, description="For sgd, als and svdpp.")
    biases: bool | None = Field(None, description="False gives a plain product of P and Q, for sgd and als.")
    seed: int | None = Field(None, ge=0, le=2**32 - 1, description="The same data and seed give the same model.")
    tune: bool | None = Field(None, description="Learn the scorer anew. By default, when the data has grown.")
    force: bool | None = Field(None, description="Activate the model even if it is worse than the baselines.")

    def settings(self, active: Mapping[str, Any] | None) -> TrainingSettings:
        given = self.model_dump(exclude_none=True, exclude={"tune", "force"})
        kept = active if active and self.algorithm is None else {}
        try:
            return TrainingSettings(**{**kept, **given})
        except ValueError as error:
            raise FoldinError("invalid_request", str(error)) from None
