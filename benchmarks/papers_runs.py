"""Data sets and remembered trials for papers.py."""

import json
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from dustcast.buckets.history_panels import on_grid, panels_from_readings
from dustcast.core.render.tables import cell_text
from dustcast.settings.load import Settings
from dustcast_models import health
from dustcast_models.data.channels import KINDS
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.data.readings import conform
from dustcast_models.evaluation.trial import Trial, run_trial
from dustcast_models.forecasters import create_forecaster
from dustcast_models.modelling.forecaster import Forecaster, Spec

_TIMED_ORIGINS = 512


@dataclass(frozen=True)
class Bench:
    data: Path
    cache: Path

    def load(self, name: str) -> tuple[Panel, float]:
        """A data set, and the start of its test period."""
        folder = self.data / name
        meta = json.loads((folder / "meta.json").read_text())
        settings = on_grid(Settings(), meta["step_minutes"], meta["timezone"])
        files = {kind: folder / f"{kind}.parquet" for kind in KINDS}
        chunks = [(kind, conform(pq.read_table(file), kind)) for kind, file in files.items() if file.exists()]
        (panel,) = panels_from_readings(settings, chunks)
        return panel, datetime.fromisoformat(meta["test_from"]).timestamp()

    def run(
        self, label: str, name: str, spec: Spec, panel: Panel, test_from: float, most_origins: int = 5000
    ) -> tuple[Trial, dict[str, Any]]:
        """The trial and facts about its model. One that is in the cache under `label` is not run again."""
        path = self.cache / f"{label}.{name}.npz"
        if not path.exists():
            began, model = time.process_time(), create_forecaster(name, spec)
            trial = run_trial(model, [panel], test_from, most_origins)
            facts = _facts(model, panel, trial)
            self.cache.mkdir(parents=True, exist_ok=True)
            with path.with_suffix(".partial").open("wb") as file:
                np.savez(file, facts=json.dumps(facts), **vars(trial))
            path.with_suffix(".partial").replace(path)
            print(f"{label} {name}: {time.process_time() - began:.0f} CPU s", file=sys.stderr, flush=True)
        with np.load(path) as stored:
            arrays = {key: stored[key][()] for key in stored.files}
        facts = json.loads(arrays.pop("facts"))
        return Trial(**arrays), facts


def origins_of(trial: Trial, panel: Panel) -> Origins:
    return Origins(trial.rows, np.searchsorted(panel.ends, trial.times))


def _facts(model: Forecaster, panel: Panel, trial: Trial) -> dict[str, Any]:
    origins = Origins(*(part[:_TIMED_ORIGINS] for part in origins_of(trial, panel)))
    thresholds = np.full((len(origins.rows), len(model.spec.targets)), 35, dtype=np.float32)
    cleaned, began = health.clean(panel), time.process_time()
    model.predict(cleaned, origins, thresholds)
    return {
        "inference_ms": 1000 * (time.process_time() - began) / len(origins.rows),
        "epochs": getattr(model, "epochs_run", None),
        "chosen": {name: getattr(model, "options", {}).get(name) for name in getattr(model, "search_space", ())},
        "orders": [process.order.tolist() for process in getattr(model, "processes", ())],
    }


def show(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [columns, ["---"] * len(columns), *([cell_text(cell) for cell in row] for row in rows)]
    print(f"\n{title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)
