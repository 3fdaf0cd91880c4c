import pytest
import torch

from dustcast_models.errors import DustcastError
from dustcast_models.modelling.accelerator import resolve_device


def test_a_gpu_that_is_in_view_but_cannot_compute_is_not_chosen(monkeypatch, caplog):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nfor execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert resolve_device("auto") == "cpu"
    assert "models run on the CPU: CUDA error: no kernel image" in caplog.text
    with pytest.raises(DustcastError, match="the GPU cannot be used"):
        resolve_device("cuda")
