"""Predicted ratings."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import Body, Query

from foldin.api.http.call import Call, UserCall
from foldin.api.http.route import new_router
from foldin.recommend import predictions
from foldin.schemas.answers import Prediction, Predictions
from foldin.schemas.bodies import After, PredictionRequest
from foldin.schemas.fields import PathId
from foldin.schemas.list_options import CF_STRATEGIES, PredictionOptions

router = new_router("Predictions")


class PredictionQuery(After, PredictionOptions):
    pass


async def _predict(call: Call, pairs: Sequence[tuple[str, str]], options: PredictionOptions) -> list[Prediction]:
    call.act_for(user_id for user_id, _ in pairs)
    if options.strategy in CF_STRATEGIES:
        call.require("server", f"strategy={options.strategy}")
    call.count_as(len(pairs))
    return await predictions.predict(call.memory, pairs, options, call.view)


@router.get("/v1/users/{user_id}/predictions/{item_id}")
async def get_prediction(
    call: UserCall, user_id: PathId, item_id: PathId, query: Annotated[PredictionQuery, Query()]
) -> Prediction:
    """Predict one rating

    For an unknown user or item the answer is an average, and `basis` says which.
    """
    return (await _predict(call, [(user_id, item_id)], query))[0]


@router.post("/v1/predictions")
async def predict(
    call: UserCall, query: Annotated[After, Query()], body: Annotated[PredictionRequest, Body()]
) -> Predictions:
    """Predict many ratings, in order"""
    return {"predictions": await _predict(call, [(pair.user_id, pair.item_id) for pair in body.pairs], body)}
