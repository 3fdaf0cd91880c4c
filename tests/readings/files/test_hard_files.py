import json
import re

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from dustcast_models.errors import DustcastError


def test_layouts_of_real_exports_are_read_right_or_stopped(read, shared, subtests):
    folder = shared / "formats/hard"
    for name, case in json.loads((folder / "expected.json").read_text()).items():
        given = {"timezone": case["options"][-1]}
        with subtests.test(name):
            if "refuse" in case:
                with pytest.raises(DustcastError) as refusal:
                    read(folder / name, **given)
                reason = str(refusal.value).partition(name)[2]
                assert all(re.search(words, reason) for words in case["refuse"]), reason
                continue
            tables = [table for _, table in read(folder / name, **given).chunks if case["field"] in table.column_names]
            if not case["count"]:
                assert not tables
                continue
            table = pa.concat_tables(tables).filter(pc.field(case["field"]).is_valid())
            assert (len(table), len(table["site"].unique())) == (case["count"], case["sites"])
            assert pc.mean(table[case["field"]]).as_py() == pytest.approx(case["mean"], abs=1e-3)
            assert pc.min(table["time"]).as_py().isoformat() == case["first_time"]
