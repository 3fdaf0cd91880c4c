"""How a route of the API or the console gets the runtime."""

from typing import Annotated

from fastapi import Depends, Request

from dustcast.operations.runtime import Runtime


async def runtime_of(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime


Running = Annotated[Runtime, Depends(runtime_of)]
