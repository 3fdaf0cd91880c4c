"""The forms are those of Amap's and Baidu's URI APIs, Google's Maps URLs and Apple's Map Links."""

import re
from urllib.parse import parse_qsl, urlsplit

import pytest

from dustcast.core.map_links import map_links


def parts(link):
    """With positions cut to five decimals, which is about a metre."""
    address = urlsplit(re.sub(r"(\.\d{5})\d\b", r"\1", link))
    assert (address.scheme, address.fragment) == ("https", "")
    return address.netloc + address.path, dict(parse_qsl(address.query, strict_parsing=True))


@pytest.mark.parametrize(
    ("true", "on_the_map"),
    [
        (("39.91500", "116.40400"), ("39.91640", "116.41024")),
        (("37.56650", "126.97800"), ("37.56650", "126.97800")),
        (("22.30000", "114.17000"), ("22.30000", "114.17000")),
        (("-0.00001", "-78.50000"), ("-0.00001", "-78.50000")),
    ],
    ids=["Beijing", "Seoul", "Hong Kong", "Quito"],
)
def test_each_app_gets_its_own_form_order_and_datum(true, on_the_map):
    name, (north, east) = "月湾, gate #2 &mode=bus", on_the_map
    links = {app: parts(link) for app, link in map_links(*map(float, true), name).items()}
    assert links == {
        "Amap": (
            "uri.amap.com/navigation",
            {"to": f"{east},{north},月湾  gate #2 &mode=bus", "mode": "car", "src": "dustcast", "callnative": "1"},
        ),
        "Baidu": (
            "api.map.baidu.com/marker",
            {"location": ",".join(true), "coord_type": "wgs84", "title": name, "content": name}
            | {"output": "html", "src": "webapp.dustcast.driver"},
        ),
        "Google": ("www.google.com/maps/dir/", {"api": "1", "destination": f"{north},{east}", "travelmode": "driving"}),
        "Apple": ("maps.apple.com/", {"daddr": f"{north},{east}", "dirflg": "d"}),
    }
