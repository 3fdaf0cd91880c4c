"""The obvious way to take a reading, as a yardstick: FastAPI, a pydantic model and a ZADD."""

import os

import redis.asyncio
from fastapi import FastAPI
from pydantic import create_model

from dustcast_models.data.channels import FIELDS

Reading = create_model("Reading", site=str, time=float, **dict.fromkeys(FIELDS["air"], (float | None, None)))
app = FastAPI()
client = redis.asyncio.Redis.from_url(os.environ["REDIS_URL"])


@app.post("/readings")
async def post(reading: Reading):
    await client.zadd(f"air:{reading.site}", {reading.model_dump_json(): reading.time})
    return {"accepted": 1}
