"""The trucks and depots that an admin has added or changed, laid over those of the configuration."""

from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from dustcast.settings.fleet import FleetSettings, WaterPoint
from dustcast.settings.load import Settings, explain


class EditedFleet(NamedTuple):
    """`refused` says why a truck's edit is not in force, as when its depot has since been taken out of the file."""

    fleet: FleetSettings | None
    depots: dict[str, WaterPoint]
    refused: dict[str, str]


class FleetEdits(BaseModel):
    """A truck's settings are written as in its table of the file, and win over that. None removes the truck."""

    depots: dict[str, WaterPoint] = {}
    trucks: dict[str, dict[str, Any] | None] = {}

    def over(self, settings: Settings) -> EditedFleet:
        base = settings.fleet or FleetSettings.model_construct(
            depots={}, trucks={}, timezone=settings.defaults.timezone
        )
        if not (self.depots or self.trucks):
            return EditedFleet(settings.fleet, base.depots, {})
        depots = base.depots | {name: point for name, point in self.depots.items() if name not in base.refills}
        trucks = {name: truck for name, truck in base.trucks.items() if self.trucks.get(name, {}) is not None}
        refused = {}
        for name, own in self.trucks.items():
            if own is not None:
                wanted = trucks | {name: (vars(trucks[name]) if name in trucks else {}) | own}
                try:
                    trucks = FleetSettings.model_validate(vars(base) | {"depots": depots, "trucks": wanted}).trucks
                except ValidationError as error:
                    refused[name] = "; ".join(map(str.strip, explain(error).splitlines()))
        fleet = base.model_copy(update={"depots": depots, "trucks": trucks}) if trucks else None
        return EditedFleet(fleet, depots, refused)
