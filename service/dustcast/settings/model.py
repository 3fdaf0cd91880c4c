"""Which model is trained, and when."""

from pydantic import Field, JsonValue, field_validator

from dustcast.settings.section import Section
from dustcast_models.data.channels import Pollutant
from dustcast_models.forecasters import FORECASTERS
from dustcast_models.modelling.forecaster import Spec


class ModelSettings(Section):
    name: str = "e-tsmixer"
    targets: tuple[Pollutant, ...] = Field(default=("pm25", "pm10"), min_length=1)
    under_penalty: float = Field(default=3.0, ge=1)
    options: dict[str, JsonValue] = Field(default_factory=dict)
    auto_train: bool = True
    retrain_days: float = Field(default=7, ge=1)
    drift_margin: float = Field(default=0.15, gt=0)
    training_minutes: float = Field(default=60, gt=0)
    keep_versions: int = Field(default=10, ge=2)

    def spec(self, step_minutes: int) -> Spec:
        """Without `options`, which suit only the model that `name` names."""
        return Spec(step_minutes, self.targets, under_penalty=self.under_penalty)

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
