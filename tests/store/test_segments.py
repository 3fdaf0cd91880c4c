import random
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dustcast.store.archive import Archive
from dustcast.store.blobs import Blobs
from dustcast.store.damage import damaged_files
from dustcast_models.data.readings import SCHEMAS
from tests.support.service import NOON
from tests.support.stored import chunk

_, TABLE = chunk(range(NOON, NOON + 3000, 60), range(50))
FOLDER = "archive/v1/air/00"


@pytest.fixture
def blobs(tmp_path):
    return Blobs(tmp_path)


@pytest.fixture
def archive(blobs):
    return Archive(blobs, "air", SCHEMAS["air"], "time")


def without_checksums(data):
    sink, options = pa.BufferOutputStream(), {"write_statistics": ["site", "time"], "store_schema": False}
    pq.write_table(pq.read_table(pa.BufferReader(data)), sink, compression="zstd", use_dictionary=["site"], **options)
    return sink.getvalue().to_pybytes()


def mutated(data, chance):
    at, length = chance.randrange(len(data)), chance.choice([1, 1, 4, 300])
    return chance.choice(
        [
            data[:at],
            data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :],
            data[:at] + chance.randbytes(length) + data[at + length :],
            data[:at] + bytes(length) + data[at + length :],
            data[:at] + data[at + length :],
            data + bytes(length),
        ]
    )


@pytest.mark.parametrize("checksum", [True, False], ids=["with a checksum", "from release 0.1"])
def test_any_damage_gives_sound_rows_or_sets_the_segment_aside(tmp_path, blobs, archive, checksum, pytestconfig):
    chance, segment = random.Random(0), archive.append(0, TABLE, 7)
    sound = blobs.get(f"{FOLDER}/{segment.name}")
    archive.delete(0, segment)
    sound = sound if checksum else without_checksums(sound)
    for number in range(pytestconfig.getoption("damaged_segments")):
        segment = segment if checksum else replace(segment, token=str(number))
        name = f"{FOLDER}/{segment.name}"
        (tmp_path / name).write_bytes(data := mutated(sound, chance))
        table = archive.read(0, *chance.choice([(), (["a"], NOON, NOON + 3000)]))
        table.validate(full=True)
        assert not any(table[column].null_count for column in ("site", "time", "sequence"))
        if damaged_files(blobs):
            assert not len(table)
            (tmp_path / "damaged" / name).unlink()
        elif checksum:
            assert table.drop_columns("sequence").equals(TABLE)
        assert not checksum or bool(segment.fault(data)) == (data != sound)
        (tmp_path / name).unlink(missing_ok=True)


@pytest.mark.parametrize("local", [True, False], ids=["large", "as on S3"])
def test_any_damage_to_a_footer_is_found_before_the_scan(tmp_path, blobs, archive, local):
    table, chance = pa.concat_tables([TABLE] * (700 if local else 1)), random.Random(0)
    name = f"{FOLDER}/{archive.append(0, table, 7).name}"
    sound, blobs.local = blobs.get(name), local
    assert len(archive.read(0)) == len(table)
    for _ in range(20):
        data = bytearray(sound)
        data[-chance.randint(1, 8 + int.from_bytes(sound[-8:-4], "little"))] ^= 1 << chance.randrange(8)
        (tmp_path / name).write_bytes(data)
        (tmp_path / "damaged" / FOLDER).mkdir(parents=True, exist_ok=True)
        assert not len(archive.read(0))
        (tmp_path / "damaged" / name).unlink()


def test_the_footer_of_a_large_segment_from_release_0_1_must_count_its_rows(blobs, archive):
    segment = replace(archive.append(0, pa.concat_tables([TABLE] * 700), 7), token="0")
    tail = without_checksums(blobs.get(f"{FOLDER}/{archive.segments(0)[0].name}"))[-segment.tail_bytes :]
    assert segment.has_sound_footer(tail)
    assert not segment.has_sound_footer(tail[:-1]) and not replace(segment, rows=40_000).has_sound_footer(tail)


def test_segments_from_before_a_column_was_added_are_read_and_merged(blobs, archive):
    older = Archive(blobs, "air", SCHEMAS["air"].remove(SCHEMAS["air"].get_field_index("pm10")), "time")
    for sequence in range(8):
        older.append(0, TABLE.drop_columns("pm10"), sequence)
    archive.compact(0, archive.segments(0))
    assert len(archive.segments(0)) == 1
    assert archive.read(0).drop_columns("sequence").equals(pa.concat_tables([TABLE] * 8))


def test_a_stray_file_among_the_segments_is_passed_over(blobs, archive):
    archive.append(0, TABLE, 7)
    blobs.put(f"{FOLDER}/copy of one.parquet", b"")
    assert len(archive.read(0)) == len(TABLE)
