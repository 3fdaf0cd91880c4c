"""Open-Meteo, MET Norway and QWeather on a loopback socket, as their documentation describes them.

All three tell of the same weather: 12.5 °C, 60% humidity, a 5 m/s wind from 315°, and 3 mm of rain in the hour that
begins at 15:00 UTC.
"""

import gzip
import json
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import jwt

HOUR, DAY = 3600, 86_400


class Asked(NamedTuple):
    path: str
    query: dict
    headers: dict


class Provider(ThreadingHTTPServer):
    """`fault` is a reply to give instead: a status, headers and a body. A body of None drips for ever."""

    def __init__(self, clock):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.clock, self.asked, self.fault, self.public_key = clock, [], None, None
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def answer(self, asked):
        self.asked.append(asked)
        if self.fault and (fault := self.fault(asked) if callable(self.fault) else self.fault):
            return fault
        if asked.path == "/v1/forecast":
            return self._open_meteo(asked.query)
        if asked.path == "/weatherapi/locationforecast/2.0/compact":
            return self._met_norway(asked)
        return self._qweather(asked) if asked.path.startswith("/weather/v1/hourly/") else (404, {}, {})

    def _hours(self, count):
        first = int(self.clock()) // HOUR * HOUR
        return range(first, first + count * HOUR, HOUR)

    def _open_meteo(self, query):
        if past := "start_date" in query:
            first, last = (int(datetime.fromisoformat(query[f"{end}_date"] + "T00Z").timestamp()) for end in _ENDS)
            times = range(first, last + DAY, HOUR)
        else:
            times = self._hours(int(query.get("forecast_hours", 168)))
        steady = {"temperature_2m": 12.5, "relative_humidity_2m": 60, "surface_pressure": 1005, "cloud_cover": 80}
        steady |= {"wind_speed_10m": 5 if query.get("wind_speed_unit") == "ms" else 18, "wind_direction_10m": 315}
        series = {name: [value] * len(times) for name, value in steady.items()}
        series["precipitation"] = [_rain(time - HOUR) for time in times]
        if past:
            series = {f"{name}_previous_day1": values for name, values in series.items()}
        else:
            series["boundary_layer_height"] = [None] * len(times)
        if set(wanted := query["hourly"].split(",")) - set(series):
            return 400, {}, {"error": True, "reason": "Cannot initialize a variable from an invalid value"}
        stamps = list(times) if query.get("timeformat") == "unixtime" else [_iso(time)[:16] for time in times]
        return 200, {}, {"hourly": {"time": stamps} | {name: series[name] for name in wanted}}

    def _met_norway(self, asked):
        if "@" not in asked.headers.get("user-agent", "") or len(asked.query["lat"].partition(".")[2]) > 4:
            return 403, {}, {}
        run = formatdate(self.clock() // (6 * HOUR) * 6 * HOUR, usegmt=True)
        headers = {"Last-Modified": run, "Expires": formatdate(self.clock() + 1.5 * HOUR, usegmt=True)}
        if asked.headers.get("if-modified-since") == run:
            return 304, headers, b""
        details = {"air_temperature": 12.5, "relative_humidity": 60, "wind_speed": 5, "wind_from_direction": 315}
        details |= {"cloud_area_fraction": 80, "air_pressure_at_sea_level": 1013}
        entries = [{"time": _iso(time), "data": {"instant": {"details": details}}} for time in self._hours(90)]
        for entry, start in zip(entries, self._hours(60), strict=False):
            entry["data"]["next_1_hours"] = {"details": {"precipitation_amount": _rain(start)}}
        return 200, headers, {"properties": {"timeseries": entries}}

    def _qweather(self, asked):
        if asked.headers.get("x-qw-api-key") != "the-secret" and not self._signed(asked.headers):
            return 401, {}, {"error": {"status": 401, "title": "Unauthorized"}}
        steady = {"temperature": {"value": 12.5}, "humidity": 0.6, "pressure": {"value": 1005}, "cloudCover": 0.8}
        steady["wind"] = {"direction": {"degree": 315}, "speed": {"value": 5}}
        hours = [
            steady | {"forecastTime": _iso(time)[:16] + "Z", "precipitation": {"amount": {"value": _rain(time)}}}
            for time in self._hours(int(asked.query["hours"]))
        ]
        return 200, {"Content-Encoding": "gzip"}, gzip.compress(json.dumps({"hours": hours}).encode())

    def _signed(self, headers):
        token = headers.get("authorization", "").removeprefix("Bearer ")
        with suppress(jwt.PyJWTError, TypeError):
            claims = jwt.decode(token, self.public_key, ["EdDSA"], {"verify_exp": False, "verify_iat": False})
            in_time = claims["iat"] <= self.clock() < claims["exp"] <= claims["iat"] + DAY
            return in_time and (jwt.get_unverified_header(token)["kid"], claims["sub"]) == ("KEY", "PROJECT")
        return False


_ENDS = ("start", "end")


def _rain(start):
    return 3 if start % DAY == 15 * HOUR else 0


def _iso(time):
    return f"{datetime.fromtimestamp(time, UTC):%FT%TZ}"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, given = urlsplit(self.path), {name.lower(): value for name, value in self.headers.items()}
        status, headers, body = self.server.answer(Asked(url.path, dict(parse_qsl(url.query)), given))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(OSError):
            while body is None:
                self.wfile.write(b" ")
                time.sleep(0.02)
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass
