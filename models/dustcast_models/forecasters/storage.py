"""A trained forecaster as a folder: safetensors arrays and JSON, with nothing to unpickle."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from dustcast_models.errors import DustcastError
from dustcast_models.forecasters import create_forecaster
from dustcast_models.modelling.forecaster import Forecaster, Spec

FORMAT_VERSION = 1
MANIFEST = "forecaster.json"
_ARRAYS = "weights.safetensors"


def save_forecaster(model: Forecaster, folder: Path) -> None:
    """`folder` is new or empty. The manifest is written last, so a folder that has one is complete."""
    folder.mkdir(parents=True, exist_ok=True)
    model.save(folder)
    files = {path.name: _digest(path) for path in sorted(folder.iterdir()) if path.name != MANIFEST}
    manifest = {
        "format": FORMAT_VERSION,
        "name": model.name,
        "spec": asdict(model.spec),
        "learnt": model.learnt,
        "sha256": files,
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2), encoding="utf-8")


def load_forecaster(folder: Path, device: str = "cpu") -> Forecaster:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] != FORMAT_VERSION:
            raise DustcastError(
                f"The model in {folder} has format {manifest['format']}, and this version reads {FORMAT_VERSION}. "
                "Upgrade dustcast or train again."
            )
        for name, digest in manifest["sha256"].items():
            if _digest(folder / name) != digest:
                raise ValueError(f"{name} does not match its checksum")
        spec = Spec(**{**manifest["spec"], "targets": tuple(manifest["spec"]["targets"])})
        model = create_forecaster(manifest["name"], spec, device)
        model.learnt = tuple(manifest["learnt"])
        model.restore(folder)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError, SafetensorError) as error:
        raise DustcastError(f"The model in {folder} is damaged ({error}). Train again, or roll back.") from error
    return model


def write_arrays(folder: Path, arrays: Mapping[str, np.ndarray]) -> None:
    (folder / _ARRAYS).write_bytes(save({name: np.asarray(array, order="C") for name, array in arrays.items()}))


def read_arrays(folder: Path) -> dict[str, np.ndarray]:
    return load_file(folder / _ARRAYS)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
