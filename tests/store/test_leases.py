import pytest

from dustcast.store.db import global_key
from dustcast.store.leases import BusyError


def test_a_holder_whose_lease_ran_out_stops_before_it_writes(make_runtime):
    runtime = make_runtime()
    client, key = runtime.db.client, global_key("lease:work")

    def stall_and_write():
        with runtime.leases.hold("work"):
            runtime.blobs.put("file", b"in time")
            client.set(key, "the next holder")
            runtime.blobs.put("file", b"too late")

    with pytest.raises(BusyError, match="ran out"):
        stall_and_write()
    assert (runtime.blobs.get("file"), client.get(key)) == (b"in time", b"the next holder")
    runtime.blobs.put("file", b"with no lease")


def test_a_lost_lease_is_told_even_if_nothing_was_written(make_runtime):
    runtime = make_runtime()
    with pytest.raises(BusyError, match="ran out"), runtime.leases.hold("work"):
        runtime.db.client.flushall()
