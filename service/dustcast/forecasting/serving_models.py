"""The models that a worker serves."""

import logging
import threading
from contextlib import suppress
from dataclasses import dataclass, replace

from dustcast.core.clock import Clock
from dustcast.store.registry import Registry
from dustcast.store.stats import Stats
from dustcast_models.modelling.forecaster import Forecaster

log = logging.getLogger(__name__)

_RETRY_SECONDS = 300


@dataclass(frozen=True)
class Loaded:
    """`version` is that of `model`. It differs from `wanted` while that cannot be loaded."""

    wanted: str | None = None
    version: str | None = None
    model: Forecaster | None = None
    at: float = 0
    lost: bool = False


class ServingModels:
    """Asks the registry on every call, which costs two small reads, and loads a version only once."""

    def __init__(self, registry: Registry, stats: Stats, clock: Clock, device: str) -> None:
        self._registry, self._stats, self._clock, self._device = registry, stats, clock, device
        self._loaded: dict[int, Loaded] = {}
        self._lock = threading.Lock()

    def for_step(self, step_minutes: int) -> Forecaster | None:
        loaded = self.loaded(step_minutes)
        if loaded.version != loaded.wanted or loaded.lost:
            self._stats.add({"model_failures": 1})
        return loaded.model

    def loaded(self, step_minutes: int) -> Loaded:
        with self._lock:
            held, now = self._loaded.get(step_minutes, Loaded()), self._clock()
            try:
                selection = self._registry.selection(step_minutes)
            except OSError as error:
                log.error("the model registry cannot be read, so the same model goes on serving: %s", error)
                return held
            retry = held.version != held.wanted and not 0 <= now - held.at < _RETRY_SECONDS
            if selection.line and (selection.current != held.wanted or retry):
                held = self._loaded[step_minutes] = self._first_sound(selection.line, held, now)
            return replace(held, lost=selection.lost)

    def _first_sound(self, line: tuple[str, ...], held: Loaded, now: float) -> Loaded:
        for version in line:
            if model := held.model if version == held.version else self._load(version):
                log.info("serving %s %s", model.name, version)
                return Loaded(line[0], version, model, now)
        return Loaded(line[0], at=now)

    def _load(self, version: str) -> Forecaster | None:
        model, fault = None, None
        try:
            model = self._registry.load(version, self._device)
        except Exception as error:
            fault = str(error) or type(error).__name__
            log.error("model %s cannot be loaded, so an earlier or a simpler one stands in: %s", version, fault)
        with suppress(OSError):
            self._registry.note_fault(version, fault)
        return model
