import pytest
import torch  # noqa: F401  (its threads can be limited only once it is loaded)

from dustcast_models.modelling.accelerator import one_thread


@pytest.fixture(scope="module", autouse=True)
def single_threaded():
    with one_thread():
        yield
