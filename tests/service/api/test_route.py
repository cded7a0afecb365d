"""A route that declares what the dispatcher would ignore fails at import."""

from typing import Annotated

import pytest
from fastapi import Body, Depends, Header, Query

from foldin.api.http.call import AdminCall, Call
from foldin.api.http.route import new_router, routes_of
from foldin.schemas.bodies import After, Merge


def guard():
    raise PermissionError


async def plain(call: AdminCall, name: str, query: Annotated[After, Query()], body: Annotated[Merge, Body()]): ...
async def for_anyone(call: Call, name: str): ...
async def guarded(call: AdminCall, name: str, checked: Annotated[None, Depends(guard)]): ...
async def guarded_by_default(call: AdminCall, name: str = Depends(guard)): ...
async def guarded_call(call: Annotated[AdminCall, Depends(guard)], name: str): ...
async def with_header(call: AdminCall, name: str, tenant: Annotated[str, Header()]): ...
async def with_loose_query(call: AdminCall, name: str, n: int = 10): ...
async def embedded(call: AdminCall, name: str, body: Annotated[Merge, Body(embed=True)]): ...
def blocking(call: AdminCall, name: str): ...


@pytest.mark.parametrize(
    ("endpoint", "options", "cause"),
    [
        (for_anyone, {}, "who may call"),
        (guarded, {}, "`checked`"),
        (guarded_by_default, {}, "`name`"),
        (guarded_call, {}, "who may call"),
        (with_header, {}, "`tenant`"),
        (with_loose_query, {}, "`n`"),
        (embedded, {}, "`body`"),
        (blocking, {}, "async"),
        (plain, {"dependencies": [Depends(guard)]}, "`dependencies`"),
        (plain, {"response_model_exclude": {"secret"}}, "`response_model_exclude`"),
        (plain, {"path": "/{name:path}"}, "braces"),
    ],
)
def test_what_would_be_ignored_is_refused(endpoint, options, cause):
    with pytest.raises(TypeError, match=cause):
        new_router("Test").post(**{"path": "/{name}"} | options)(endpoint)


def test_a_router_holds_plain_routes_only():
    router = new_router("Test")
    router.post("/{name}", status_code=202)(plain)
    assert [route.role for route in routes_of(router)] == ["admin"]
    router.add_route("/other", plain)
    with pytest.raises(TypeError, match="serves only"):
        routes_of(router)
