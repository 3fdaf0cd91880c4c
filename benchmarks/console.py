"""The time of each console page for a simulated city, beside the API's list of sites; or the demo's first alert.

Usage: python benchmarks/console.py [SITES | demo]
"""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

from dustcast.operations.cycle import run_cycle
from dustcast.operations.runtime import Runtime
from dustcast.server.app import create_app
from dustcast.server.serve import listening
from dustcast.server.worker import Worker
from dustcast.settings.load import Settings
from dustcast.store.private_redis import private_redis
from dustcast_models.simulation import District, Episode

NOW, KEY = 1_772_366_430, "the-benchmarks-key"
PAGES = ("/v1/sites?limit=20000", "/", "/console/alerts", "/console/site?id=harbour-road", "/console/truck?id=truck-0")


def city(folder: Path, size: int) -> Runtime:
    """A fifth of the sites are in an episode, and ten trucks serve them."""
    district = District(size, haze=0, lanes=1, episodes=(Episode(NOW - 3600, sites=District(size).sites[::5]),))
    sites = {site: {"latitude": north, "longitude": east} for site, (north, east) in district.positions.items()}
    trucks = {f"truck-{number}": {"depot": "yard", "tank_litres": 8000} for number in range(10)}
    fleet = {"depots": {"yard": sites["harbour-road"]}, "trucks": trucks}
    runtime = Runtime(Settings(data_dir=folder, admin_key=KEY, sites=sites, fleet=fleet), lambda: NOW)
    runtime.import_readings(district.readings(NOW - 2 * 86_400, NOW, every=900).items())
    worker = Worker(runtime, "cpu")
    worker.start(scheduled=False)
    run_cycle(runtime)
    worker.stop()
    return runtime


def time_pages(size: int) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        private_redis(Path(folder)),
        listening(create_app(city(Path(folder), size)), "127.0.0.1", 0) as address,
        httpx.Client(base_url=address, headers={"Authorization": f"Bearer {KEY}"}, timeout=120) as http,
    ):
        token = re.findall(r'name="token" value="(\w+)"', http.get("/console/sign-in").text)[0]
        http.post("/console/sign-in", data={"key": KEY, "token": token})
        for page in PAGES:
            walls, cpus = [], []
            for _ in range(7):
                wall, cpu = time.perf_counter(), time.process_time()
                reply = http.get(page).raise_for_status()
                walls.append(time.perf_counter() - wall)
                cpus.append(time.process_time() - cpu)
            wall, cpu = (1000 * statistics.median(times) for times in (walls, cpus))
            first, kilobytes = 1000 * walls[0], len(reply.content) / 1000
            print(f"{page}: {wall:.0f} ms ({cpu:.0f} CPU ms; the first time {first:.0f} ms), {kilobytes:.0f} kB")


def time_demo() -> None:
    began, command = time.perf_counter(), [sys.executable, "-m", "dustcast", "demo", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as demo:
        alerted = any("signature verified" in line for line in demo.stdout or ())
        print(f"first signed alert after {time.perf_counter() - began:.1f} s" if alerted else "the demo failed")
        demo.terminate()
        demo.communicate()


if __name__ == "__main__":
    if sys.argv[1:] == ["demo"]:
        time_demo()
    else:
        time_pages(int(sys.argv[1]) if sys.argv[1:] else 1000)
