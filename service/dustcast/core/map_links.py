"""Links that open a place in a map app, each in the form and the datum that its provider takes."""

from urllib.parse import quote, urlencode

from dustcast.core.positions import from_wgs84
from dustcast.core.words import translatable


def map_links(latitude: float, longitude: float, name: str) -> dict[str, str]:
    """By the app's name, for a place in WGS-84. All are web addresses, so they open even where the app is missing."""
    north, east = from_wgs84(latitude, longitude, "gcj02")
    # Amap splits its destination at commas. Google and Apple take no datum, and their mainland streets are in GCJ-02.
    amap = {"to": f"{east:.6f},{north:.6f},{name.replace(',', ' ')}", "mode": "car", "src": "dustcast", "callnative": 1}
    baidu = {"location": f"{latitude:.6f},{longitude:.6f}", "coord_type": "wgs84", "title": name, "content": name}
    baidu |= {"output": "html", "src": "webapp.dustcast.driver"}
    google = {"api": 1, "destination": f"{north:.6f},{east:.6f}", "travelmode": "driving"}
    apple = {"daddr": f"{north:.6f},{east:.6f}", "dirflg": "d"}
    return {
        translatable("Amap"): f"https://uri.amap.com/navigation?{urlencode(amap, safe=',', quote_via=quote)}",
        translatable("Baidu"): f"https://api.map.baidu.com/marker?{urlencode(baidu, safe=',', quote_via=quote)}",
        translatable("Google"): f"https://www.google.com/maps/dir/?{urlencode(google)}",
        translatable("Apple"): f"https://maps.apple.com/?{urlencode(apple, safe=',')}",
    }
