"""Retraining, its jobs and the model versions."""

import asyncio
from typing import Annotated

from fastapi import Body, Query
from pydantic import Field
from starlette.responses import JSONResponse
from typing_extensions import TypedDict

from foldin.api.http.call import AdminCall
from foldin.api.http.route import new_router
from foldin.schemas.descriptions import Job, ModelVersion, describe_job, describe_version
from foldin.schemas.list_options import Options
from foldin.schemas.training_options import TrainingOptions
from foldin.store import jobs, models
from foldin.training.jobs import request_training

router = new_router("Training")

Number = Annotated[int, Field(ge=0, le=2**31 - 1)]


class RetrainQuery(Options):
    wait: bool = Field(False, description="Answer 200 once the job has ended and its model is in use.")


class JobList(TypedDict):
    items: list[Job]


class ModelList(TypedDict):
    items: list[ModelVersion]


@router.post("/v1/admin/retrain", status_code=202, response_model=Job, responses={200: {"model": Job}})
async def retrain(
    call: AdminCall, query: Annotated[RetrainQuery, Query()], body: Annotated[TrainingOptions | None, Body()] = None
) -> Job | JSONResponse:
    """Train a model and activate it

    The service keeps answering meanwhile. Requests made during a run share one queued follow-up, with the options
    given last.
    """
    service = call.service
    job, _ = await service.writer.write(lambda tx: request_training(tx, body or TrainingOptions()))
    service.scheduler.wake()
    if not query.wait:
        return describe_job(job)
    while job.is_open:
        await asyncio.sleep(0.05)
        job = await service.read(lambda tx: jobs.get_job(tx, job.id))  # noqa: B023
    await service.settle()
    return JSONResponse(describe_job(job))


@router.get("/v1/admin/jobs")
async def list_jobs(call: AdminCall) -> JobList:
    """List the latest jobs, newest first"""
    return {"items": [describe_job(job) for job in await call.service.read(jobs.list_jobs)]}


@router.get("/v1/admin/jobs/{job_id}")
async def get_job(call: AdminCall, job_id: Number) -> Job:
    """Get a job and its progress

    Once it shows as succeeded, this server uses its model.
    """
    job = await call.service.read(lambda tx: jobs.get_job(tx, job_id))
    if job.status == "succeeded":
        await call.service.settle()
    return describe_job(job)


@router.delete("/v1/admin/jobs/{job_id}")
async def cancel_job(call: AdminCall, job_id: Number) -> Job:
    """Cancel a queued or running job"""
    job, _ = await call.service.writer.write(lambda tx: jobs.cancel(tx, job_id))
    return describe_job(job)


@router.get("/v1/admin/models")
async def list_models(call: AdminCall) -> ModelList:
    """List the model versions, newest first"""
    return await call.service.read(
        lambda tx: {"items": [describe_version(found, tx.state) for found in models.list_versions(tx)]}
    )


@router.post("/v1/admin/models/{version}/activate")
async def activate_model(call: AdminCall, version: Number) -> ModelVersion:
    """Roll back or forward to a version

    Open jobs are cancelled, and the version stays pinned against the schedule until a requested retrain succeeds.
    """
    found, _ = await call.service.writer.write(lambda tx: models.roll_back(tx, version))
    await call.service.settle()
    return describe_version(found, call.memory.state)
