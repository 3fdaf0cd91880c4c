"""What people may say with each action. The limits keep an alert's history, and so its webhook, small."""

from typing import Annotated

from pydantic import AwareDatetime, BaseModel, Field, StringConstraints

from dustcast.planning.alert import Hold, Urgency
from dustcast.planning.passes import Obstacle
from dustcast.settings.dispatch import Equipment

_ONE_LINE = r"^[^\x00-\x1f\x7f]*$"

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64, pattern=_ONE_LINE)]
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=_ONE_LINE)]
Litres = Annotated[int, Field(ge=0, le=1_000_000)]


class Order(BaseModel, extra="forbid"):
    by: Name | None = Field(
        default=None, description="The person, when a key is shared. The key's name is recorded too."
    )

    def author(self, key_name: str) -> str:
        return f"{self.by} ({key_name})" if self.by and self.by != key_name else key_name


class AlertOrder(Order):
    version: int | None = Field(
        default=None,
        ge=0,
        description="The `version` that you saw. If that has changed, nothing is done and you get 409.",
    )


class Note(AlertOrder):
    note: Words | None = None


class Assignment(AlertOrder):
    assignee: Name = Field(description="A truck of the fleet; with no fleet, any crew.", examples=["truck-2"])


class Dismissal(AlertOrder):
    reason: Words | None = Field(default=None, examples=["a barbecue beside the sensor"])


class Override(AlertOrder):
    reason: Words = Field(examples=["the road is dry under the bridge"])
    holds: list[Hold] = Field(default=[], max_length=16, description="By default, all that are in force.")


class Job(Order):
    reason: Words = Field(examples=["a lorry has spilt soil"])
    at: AwareDatetime | None = Field(default=None, description="By default, as soon as a truck can be there.")
    passes: int = Field(default=1, ge=1, le=12)
    equipment: Equipment | None = None
    water_litres: int | None = Field(default=None, ge=1, le=100_000, description="For one pass.")
    urgency: Urgency = "medium"
    token: Name | None = Field(default=None, description="A request that repeats this gets the first one's job.")


class Hush(Order):
    reason: Words = Field(examples=["roadworks"])
    minutes: int = Field(ge=1, le=30 * 1440, examples=[120])


class TruckChoice(Note):
    truck: Name = Field(examples=["truck-2"])


class Completion(Note):
    litres: Litres | None = Field(default=None, description="The water used. By default, as planned.")
    at: AwareDatetime | None = Field(
        default=None, description="When it was done. By default now, or for an unconfirmed pass its planned time."
    )


class Failure(Note):
    reason: Obstacle


class LoggedPass(Order):
    at: AwareDatetime = Field(description="When it was made.")
    truck: Name | None = None
    litres: Litres | None = Field(default=None, description="By default, the site's `water_litres`.")
    note: Words | None = None


class SeenPass(BaseModel):
    id: str = Field(max_length=64)
    version: int | None = None


class Acceptance(Order):
    note: Words | None = None
    passes: list[Annotated[str, Field(max_length=64)] | SeenPass] | None = Field(
        default=None,
        max_length=2000,
        description="Those that the driver saw, each by its id or with its `version`. By default, all on the route.",
    )


class Service(Order):
    in_service: bool
    reason: Words | None = Field(default=None, examples=["a flat tyre"])
