"""The monthly report."""

from typing import Literal

from pydantic import Field

from dustcast.settings.section import Section

StandardName = Literal["cn", "us", "kr", "site"]


class ReportSettings(Section):
    """These apply to the monthly report, from the command line and the console alike."""

    standard: StandardName = "cn"
    """The daily limits that days and hours are counted against: those in force in China, the United States or Korea,
    or with `site` each site's `fixed_threshold`."""
    skill_sites: int = Field(default=32, ge=1)
    """The most sites whose forecasts are scored. With more sites, this many are a sample. The time that scoring takes
    grows with it."""
