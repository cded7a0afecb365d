"""Placements, and what the lists have earned."""

from typing import Annotated, cast

from fastapi import Body, Query
from pydantic import Field

from foldin import clock
from foldin.api.http.call import AdminCall
from foldin.api.http.route import new_router
from foldin.recommend.plans import check_placement
from foldin.results import reports
from foldin.rules import RESULTS_DAYS
from foldin.schemas.answers import Accepted
from foldin.schemas.bodies import After
from foldin.schemas.fields import Name
from foldin.schemas.placements import Earnings, PlacementAnswer, PlacementList, PlacementRequest, Results
from foldin.store import placements
from foldin.store.placements import PlacementRow

router = new_router("Placements")


class ResultsQuery(After):
    comparison: int | None = Field(None, ge=1, description="An earlier one, from 1.")


class EarningsQuery(After):
    days: int = Field(30, ge=1, le=RESULTS_DAYS, description="How many, up to today.")


def _describe(row: PlacementRow, seq: int) -> PlacementAnswer:
    return cast(
        PlacementAnswer, {"name": row.name, **row.definition, "updated_at": clock.to_iso(row.updated_at), "seq": seq}
    )


@router.put("/v1/admin/placements/{name}")
async def put_placement(
    call: AdminCall, name: Name, query: Annotated[After, Query()], body: Annotated[PlacementRequest, Body()]
) -> PlacementAnswer:
    """Create or replace a placement

    Other variants than before start a new comparison.
    """
    definition = body.definition()
    await call.service.writer.catch_up()  # its fields may have been posted elsewhere a moment ago
    await check_placement(call.memory, PlacementRow(name, definition, 0, 0))
    return _describe(*await call.service.writer.write(lambda tx: placements.put_placement(tx, name, definition)))


@router.get("/v1/admin/placements")
async def list_placements(call: AdminCall, query: Annotated[After, Query()]) -> PlacementList:
    """List the placements"""
    rows = await call.service.read(placements.list_placements)
    return {"items": [_describe(row, call.memory.state.seq) for row in rows]}


@router.get("/v1/admin/placements/{name}")
async def get_placement(call: AdminCall, name: Name, query: Annotated[After, Query()]) -> PlacementAnswer:
    """Get a placement"""
    return _describe(await call.service.read(lambda tx: placements.get_placement(tx, name)), call.memory.state.seq)


@router.delete("/v1/admin/placements/{name}")
async def delete_placement(call: AdminCall, name: Name) -> Accepted:
    """Delete a placement and its results"""
    _, seq = await call.service.writer.write(lambda tx: placements.delete_placement(tx, name))
    return {"accepted": 1, "seq": seq}


@router.get("/v1/admin/placements/{name}/results")
async def get_results(call: AdminCall, name: Name, query: Annotated[ResultsQuery, Query()]) -> Results:
    """Get what each variant has earned, and whether one has won

    It is safe to look as often as you like.
    """
    await call.service.counter.flush(call.memory)
    return await call.service.read(lambda tx: reports.placement_results(tx, name, query.comparison))


@router.get("/v1/admin/results")
async def get_earnings(call: AdminCall, query: Annotated[EarningsQuery, Query()]) -> Earnings:
    """Get what all lists have earned, by day, placement and variant"""
    await call.service.counter.flush(call.memory)
    return await call.service.read(lambda tx: reports.earnings(tx, query.days))
