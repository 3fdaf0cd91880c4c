import gzip
import json

import pytest

from tests.support.service import NOON

T = NOON - 300


def post(service, body, media_type, kind="air", **headers):
    headers = {"Content-Type": media_type} | {f"Content-{name}": value for name, value in headers.items()}
    return service.http.post(f"/v1/readings/{kind}", content=body, headers=headers)


def indices(reply):
    return [(each["index"], each["field"]) for each in reply.json()["rejected"]]


def test_a_bad_ndjson_line_costs_only_itself(service):
    lines = [json.dumps({"site": "a", "time": T + n, "pm25": value}).encode() for n, value in enumerate((10, -999, 20))]
    body = b"\r\n".join([lines[0], b"", b'{"site": "a", "pm', b"\xff\xfe", b"[" * 5000, lines[1], lines[2]])
    reply = post(service, body, "application/x-ndjson")
    assert (reply.json()["accepted"], indices(reply)) == (2, [(1, None), (2, None), (3, None), (4, "pm25")])
    assert service.buckets("a")[0]["pm25"] == 15


def test_a_bad_csv_line_costs_only_itself(service):
    lines = ["site,time,pm25,pm10", f'"月,湾",{T},10,', f'"open,{T},1,1', f"a,{T},1", f"a,{T},1,5,2", "a,,1,1"]
    reply = post(service, "\n".join([*lines, f'"月,湾",{T + 1},20,oops']).encode(), "text/csv")
    assert reply.json()["accepted"] == 2
    assert indices(reply) == [(1, None), (2, None), (3, None), (4, "time"), (5, "pm10")]
    assert service.buckets("月,湾")[0]["pm25"] == 15


@pytest.mark.parametrize(
    ("delimiter", "end", "encoding", "charset"),
    [(",", "\r\n", "utf-8-sig", ""), (";", "\r", "gbk", "; charset=GBK"), ("\t", "\n", "utf-16", "; charset=utf-16")],
)
def test_csv_as_people_save_it(service, delimiter, end, encoding, charset):
    rows = [["Site", "Lane", "Time", " volume", ""], ["桥", "01", "2026-03-01T19:55:00+08:00", "7", ""], [""] * 5]
    reply = post(service, end.join(map(delimiter.join, rows)).encode(encoding), f"text/csv{charset}", "traffic")
    assert reply.json() == {"accepted": 1, "rejected": []}
    [reading] = service.runtime.history.readings("traffic", ["桥"]).to_pylist()
    assert (reading["lane"], reading["volume"], reading["time"].timestamp()) == ("01", 7, T)


def test_a_blank_time_is_refused_under_the_sites_own_name_too(make_service):
    service = make_service(defaults={"fields": {"time": "ts"}})
    reply = post(service, f"site,ts,pm25,pm10\na,{T},5,\na,,6,".encode(), "text/csv")
    assert (reply.json()["accepted"], indices(reply)) == (1, [(1, "time")])


def test_every_body_may_be_gzipped_in_one_part_or_several(service):
    one = json.dumps({"site": "a", "time": T, "pm25": 5}).encode()
    bodies = {
        "application/json": gzip.compress(one),
        "application/x-ndjson": gzip.compress(one + b"\n") + gzip.compress(one),
        "text/csv": gzip.compress(f"site,time,pm25\na,{T},5".encode()),
    }
    replies = [post(service, body, media_type, Encoding="gzip") for media_type, body in bodies.items()]
    assert [reply.json()["accepted"] for reply in replies] == [1, 2, 1]


def test_bodies_past_a_limit_or_damaged_are_refused_whole(make_service):
    service = make_service(limits={"body_bytes": 500_000})
    line = b'{"site":"a","pm25":1}\n'
    replies = [
        post(service, gzip.compress(b" " * 10**6) * 400, "application/json", Encoding="gzip"),
        post(service, line * 10_001, "application/x-ndjson"),
        post(service, b"site,pm25\n" + b"a,1\n" * 10_001, "text/csv"),
        post(service, gzip.compress(line * 50)[:-9], "application/x-ndjson", Encoding="gzip"),
        post(service, b"site,pm25,PM25\na,1,2", "text/csv"),
        post(service, b"\x1b\x03", "application/json", Encoding="br"),
        post(service, b"", "text/csv"),
    ]
    assert [reply.status_code for reply in replies] == [413, 413, 413, 400, 400, 415, 422]
    assert service.http.get("/v1/sites").json()["sites"] == []
    assert post(service, b"site,pm25\n" + b"a,1\n" * 10_000, "text/csv").json()["accepted"] == 10_000
