"""Prints a sensor's export as CSV. Every value is simulated: three clean days, then dust for the last 45 minutes.

The file ends at the present, because old readings raise no alert.
"""

import random
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

noise = random.Random(0)
now = datetime.now(ZoneInfo("Asia/Shanghai"))

print("Time,PM2.5 (ug/m3),PM10 (ug/m3),Temperature (C),Humidity (%)")
for minutes_ago in range(3 * 24 * 60, -1, -5):
    pm25, pm10 = (20, 190) if minutes_ago <= 45 else (14, 45)
    values = (usual * noise.uniform(0.95, 1.05) for usual in (pm25, pm10, 22, 50))
    print(f"{now - timedelta(minutes=minutes_ago):%Y-%m-%d %H:%M}", *(f"{value:.1f}" for value in values), sep=",")
