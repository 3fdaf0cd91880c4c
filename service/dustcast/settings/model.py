"""Which model is trained, and when."""

from collections.abc import Collection

from pydantic import Field, JsonValue, field_validator

from dustcast.settings.section import Section
from dustcast_models.data.channels import Pollutant
from dustcast_models.forecasters import FORECASTERS
from dustcast_models.modelling.forecaster import Spec


class ModelSettings(Section):
    """These say which model is trained, and when."""

    name: str = "e-tsmixer"
    """The kind of model to train, such as `e-tsmixer`, `persistence` or one of the published methods."""
    targets: tuple[Pollutant, ...] = Field(default=("pm25", "pm10"), min_length=1)
    """The pollutants to forecast."""
    optional_targets: tuple[Pollutant, ...] = ("tsp",)
    """Further pollutants to forecast where they are measured. A model learns one only if its history has it."""
    under_penalty: float = Field(default=3.0, ge=1)
    """λ: how many times more it costs `cautious` to be too low than too high. A higher value misses fewer peaks, and
    gives more false alarms."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """The hyperparameters of the model that `name` names, such as `{ max_steps = 400 }`."""
    auto_train: bool = True
    """Whether the service trains by itself. If false, only `dustcast train` does."""
    retrain_days: float = Field(default=7, ge=1)
    """The days between scheduled training runs."""
    drift_margin: float = Field(default=0.15, gt=0)
    """How far live skill must fall below the skill in the model's test before the model is trained again early."""
    training_minutes: float = Field(default=60, gt=0)
    """The time limit of an automatic training run."""
    keep_versions: int = Field(default=10, ge=2)
    """How many of the newest versions are kept for each step. The one that serves, and the three that served before it,
    are always kept."""

    def targets_for(self, *measured: Collection[str]) -> tuple[Pollutant, ...]:
        """Each of `measured` names some channels that have values, as a panel's `values` do."""
        present = (name for name in self.optional_targets if any(name in channels for channels in measured))
        return tuple(dict.fromkeys((*self.targets, *present)))

    def spec(self, step_minutes: int, *measured: Collection[str]) -> Spec:
        """Without `options`, which suit only the model that `name` names."""
        return Spec(step_minutes, self.targets_for(*measured), under_penalty=self.under_penalty)

    @field_validator("name")
    @classmethod
    def _known(cls, name: str) -> str:
        if name not in FORECASTERS:
            raise ValueError(f"there is no such model; the models are {', '.join(FORECASTERS)}")
        return name

    @field_validator("targets")
    @classmethod
    def _distinct(cls, targets: tuple[Pollutant, ...]) -> tuple[Pollutant, ...]:
        return tuple(dict.fromkeys(targets))
