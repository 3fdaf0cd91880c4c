"""What a dispatcher may say with each action. The limits keep an alert's history, and so its webhook, small."""

from typing import Annotated

from pydantic import AwareDatetime, BaseModel, Field, StringConstraints

from dustcast.planning.alert import Hold, Urgency
from dustcast.settings.dispatch import Equipment

_ONE_LINE = r"^[^\x00-\x1f\x7f]*$"

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64, pattern=_ONE_LINE)]
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=_ONE_LINE)]


class Order(BaseModel, extra="forbid"):
    by: Name | None = Field(
        default=None, description="The person, when a key is shared. The key's name is recorded too."
    )

    def author(self, key_name: str) -> str:
        return f"{self.by} ({key_name})" if self.by and self.by != key_name else key_name


class Note(Order):
    note: Words | None = None


class Assignment(Order):
    assignee: Name = Field(description="A truck's id, or a crew.", examples=["truck-2"])


class Dismissal(Order):
    reason: Words | None = Field(default=None, examples=["a barbecue beside the sensor"])


class Override(Order):
    reason: Words = Field(examples=["the road is dry under the bridge"])
    holds: list[Hold] = Field(default=[], max_length=16, description="By default, all that are in force.")


class Job(Order):
    reason: Words = Field(examples=["a lorry has spilt soil"])
    at: AwareDatetime | None = Field(default=None, description="By default, as soon as a truck can be there.")
    passes: int = Field(default=1, ge=1, le=12)
    equipment: Equipment | None = None
    water_litres: int | None = Field(default=None, ge=1, le=100_000, description="For one pass.")
    urgency: Urgency = "medium"


class Hush(Order):
    reason: Words = Field(examples=["roadworks"])
    minutes: int = Field(ge=1, le=30 * 1440, examples=[120])
