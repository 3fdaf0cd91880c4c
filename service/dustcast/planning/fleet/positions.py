"""Where a truck was, in WGS-84."""

import math
from typing import NamedTuple

# A truck whose latest position is older than this is taken to follow its route.
FRESH_SECONDS = 10 * 60
METRES_A_DEGREE = 111_195


class TruckPosition(NamedTuple):
    time: float
    latitude: float
    longitude: float

    def metres_to(self, latitude: float, longitude: float) -> float:
        """Exact enough within a city."""
        east = ((longitude - self.longitude + 180) % 360 - 180) * math.cos(math.radians(latitude))
        return METRES_A_DEGREE * math.hypot(latitude - self.latitude, east)
