"""Gases by volume and by mass, at 25 °C and 101.325 kPa."""

from dustcast_models.data.channels import CHANNELS

GRAMS_PER_MOLE = {"no2": 46.0055, "so2": 64.066, "o3": 47.9982, "co": 28.0101}
LITRES_PER_MOLE = 24.45


def per_ppm(gas: str) -> float:
    """One part per million, in the channel's unit."""
    return GRAMS_PER_MOLE[gas] / LITRES_PER_MOLE * (1 if CHANNELS[gas].unit == "mg/m³" else 1000)
