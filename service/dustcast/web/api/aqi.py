"""Air quality indices."""

from fastapi import APIRouter

from dustcast.operations.sites.air_quality import HighestAqi, SiteAqi, highest_aqi, site_aqi
from dustcast.web.api.context import KnownSite, Reader
from dustcast.web.api.sites import NO_SITE
from dustcast.web.context import Running
from dustcast_models.aqi import StandardName

router = APIRouter(prefix="/v1", tags=["air quality index"])


@router.get("/sites/{site:path}/aqi", summary="A site's index, measured and forecast", responses=NO_SITE)
def get_site_aqi(site: KnownSite, runtime: Running, standard: StandardName = "us") -> SiteAqi:
    """Faulty values are left out. With pollutants missing, the standard decides whether there is an index."""
    return site_aqi(runtime, site, standard)


@router.get("/aqi", summary="The highest index of all sites, measured and forecast")
def get_highest_aqi(_access: Reader, runtime: Running, standard: StandardName = "us") -> HighestAqi:
    """As of the last cycle. Stale sites and those under maintenance are left out."""
    return highest_aqi(runtime, standard)
