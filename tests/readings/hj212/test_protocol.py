import random

import pytest

from dustcast.core.identity import BadValue
from dustcast.readings.hj212.frames import Frame, Framer, crc, encode
from dustcast.readings.hj212.monitor import as_number
from dustcast.readings.hj212.packets import Packet
from dustcast.readings.hj212.records import Joiner, Record
from dustcast.readings.hj212.units import STANDARD_UNITS, unit_mistakes
from tests.support.monitors import MN, frame, record
from tests.support.service import NOON

KEY = b"0" * 16


def packet(framed):
    [found] = Framer().feed(framed)
    return Packet.of(found)


def test_the_crc_is_that_of_the_standards_example():
    data = f"QN=20160801085857223;ST=32;CN=1062;PW=100000;MN={MN};Flag=5;CP=&&RtdInterval=30&&".encode()
    assert encode(data) == b"##0101%b1C80\r\n" % data
    assert crc(b"123456789", "modbus") == 0x4B37


def test_the_2025_editions_example_is_decrypted():
    """Its annex prints this second block, and this CRC."""
    factors = "a01011-Min=1.35,a01011-Avg=1.35,a01011-Max=1.35,a01011-Flag=N;a01014-Min=3.20,a01014-Avg=3.20,"
    content = f"DataTime=20240520210600;{factors}a01014-Max=3.20,a01014-Flag=N"
    sent = frame(content, 2051, password="123456", flag=9, key=KEY, request="20240520210700000")
    sent = sent.replace(b"ST=39", b"ST=31")[:-6] + b"B541\r\n"
    sealed = packet(sent)
    assert (sealed.content[16:32].hex(), sealed.looks_encrypted) == ("a242577abfaed881be88b72d69fc55ed", True)
    assert (sealed.decrypted(KEY).content.decode(), sealed.decrypted(KEY).checksum) == (content, "standard")
    assert sealed.decrypted(b"1" * 16).checksum is None


@pytest.mark.parametrize(
    ("command", "flag", "answer"),
    [
        (2011, 5, "CN=9014;PW=secret;MN={};Flag=4;CP=&&&&"),
        (2061, 11, "CN=9014;PW=secret;MN={};Flag=8;CP=&&&&"),
        (9015, 9, "CN=9013;PW=secret;MN={};Flag=8;CP=&&&&"),
        (2051, 1, "CN=9014;PW=secret;MN={};Flag=0;CP=&&QN=20260301200000001;CN=2051&&"),
        (2011, 4, None),
        (9012, 5, None),
    ],
)
def test_an_answer_is_in_the_packets_edition_and_only_if_asked_for(command, flag, answer):
    expected = encode(f"QN=20260301200000001;ST=91;{answer.format(MN)}".encode()) if answer else b""
    assert packet(frame("", command, flag=flag)).answer() == expected


def test_frames_are_found_wherever_they_are_cut_and_whatever_lies_between():
    chance = random.Random(1)
    sound = [record(NOON + number, a34004=number, key=KEY if number % 3 else None) for number in range(8)]
    expected = [found for each in sound for found in Framer().feed(each)]
    junk = [b"", b"\0\xff", b"##", b"##12", b"##9999QN=", b"AT+CIPSEND\r\n", sound[0][:40], sound[0][:-4]]
    for _ in range(150):
        stream = b"".join(chance.choice(junk) + each[: chance.choice((-2, None))] for each in sound)
        cuts = sorted(chance.sample(range(len(stream)), chance.choice((0, 5, 200))))
        framer = Framer()
        pieces = (stream[start:stop] for start, stop in zip([0, *cuts], [*cuts, None], strict=True))
        assert [found for piece in pieces for found in framer.feed(piece) if found] == expected
    framer = Framer()
    assert [found for byte in b"".join(sound) for found in framer.feed(bytes([byte]))] == expected


def test_any_damage_gives_a_record_or_a_named_error():
    chance, joiner, levels, read = random.Random(2), Joiner(), {}, 0
    sound = packet(record(NOON, a34004=35000, a21004=0.04, a01001=-3, flag=7, more="PNUM=2;PNO=1;")).frame.data
    pieces = [b";", b",", b"=", b"&&", b"-Rtd=", b"\xff", b"\xb2", b"1e999", b"nan", b"-", b"9" * 80, b"CP=&&", b""]
    for _ in range(3000):
        data = bytearray(sound)
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(data))
            data[at : at + chance.randint(0, 6)] = chance.choice(pieces)
        try:
            found = Packet.of(Frame(bytes(data), crc(data)))
        except BadValue as refusal:
            assert refusal.cause == "malformed"
            continue
        found.decrypted(KEY)
        assert all(Framer().feed(found.answer()))
        values = Record.of(2011, joiner.content(found), {}).values
        unit_mistakes({name: as_number(value) for name, value in values.items()}, STANDARD_UNITS, levels)
        read += bool(values)
    assert read > 1000


def test_the_habits_of_monitors_in_the_field():
    data = b"ST=22;CN=2011;PW=1;MN=88;CP=&&DataTime=20260301200000;925-Avg=31;PM10-Rtd=64, 126-Rtd=-2;LA-Rtd=55&&"
    for checksum in ("standard", "modbus", "modbus_swapped"):
        found = packet(encode(data, checksum)[:-6] + b"%04x" % crc(data, checksum))
        assert (found.checksum, found.answer()) == (checksum, b"")
    read = Record.of(2011, found.content.decode(), {})
    assert (read.values, read.others) == ({"pm25": "31", "pm10": "64", "temperature": "-2"}, ["la"])
    assert Record.of(2051, "a34002-Avg=1;a34005-Max=9,a34005-Avg=2", {"pm10": "a34005"}).values == {"pm10": "2"}


def refused(unit, *records):
    levels, units = {}, dict.fromkeys(STANDARD_UNITS, unit)
    return [sorted(unit_mistakes(each, units, levels)) for each in records]


def test_a_value_a_thousand_times_off_is_a_unit_mistake_and_a_storm_is_not():
    assert refused("ng/m3", {"pm25": 35, "tsp": 2400}) == [["pm25", "tsp"]]
    assert refused("ug/m3", {"pm25": 900, "pm10": 8000}, {"pm25": 600, "pm10": 2500}) == [["pm10", "pm25"]] * 2
    assert refused("mg/m3", {"tsp": 78.4}, {"tsp": 0.346}) == [["tsp"], []]
    assert refused("ug/m3", {"tsp": 80}, {"tsp": 9000}, {"tsp": 80_000}, {"tsp": 0}) == [[], [], ["tsp"], []]
    assert refused("ug/m3", {"pm25": 20}, {"pm25": 0.4}, {"pm25": 0.02}) == [[], [], ["pm25"]]
