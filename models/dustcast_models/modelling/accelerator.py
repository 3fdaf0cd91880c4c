"""Where models run: on which device, and on how many threads."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Literal

from threadpoolctl import ThreadpoolController

from dustcast_models.errors import DustcastError

log = logging.getLogger(__name__)


def resolve_device(wanted: str) -> Literal["cpu", "cuda"]:
    """Imports torch, unless `wanted` is "cpu"."""
    if wanted == "cpu":
        return "cpu"
    if wanted not in ("auto", "cuda"):
        raise DustcastError(f"The device {wanted!r} is not one of auto, cpu and cuda.")
    import torch

    if not torch.cuda.is_available():
        if wanted == "cuda":
            raise DustcastError("The device is set to cuda, but torch finds no GPU. Set it to auto or cpu.")
        return "cpu"
    try:
        # A GPU may be in view and yet full, locked, or too old or new for this build of torch.
        square = torch.ones(8, 8, device="cuda")
        (square @ square).relu().sum().item()
    except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
        cause = str(error).strip().partition("\n")[0]
        if wanted == "cuda":
            raise DustcastError(f"The device is set to cuda, but the GPU cannot be used: {cause}") from None
        log.warning("the GPU cannot be used, so models run on the CPU: %s", cause)
        return "cpu"
    return "cuda"


@contextmanager
def one_thread() -> Iterator[None]:
    """Small matrices gain little from threads, which spin for minutes if another process holds one of the cores."""
    torch = sys.modules.get("torch")
    with ExitStack() as stack:
        stack.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        if torch is not None:
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
