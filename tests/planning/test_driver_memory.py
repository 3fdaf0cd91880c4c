from dustcast.core.clock import utc
from dustcast.planning.driving.memory import Memory, Refused
from dustcast.planning.passes import Pass
from tests.support.service import NOON


def stop(minutes=0, **fields):
    times = dict.fromkeys(("planned_at", "due_at", "earliest", "latest"), utc(NOON + 60 * minutes))
    usual = {"id": "p", "site": "bay", "truck": "one", "litres": 1, "purpose": "job", "work_minutes": 5}
    return Pass(**usual | times | fields)


def after(*stops, memory=None):
    memory = memory or Memory()
    for own in stops:
        memory.follow("one", {"p": own} if own else {}, utc(NOON))
    return memory


def kinds(memory):
    return [notice.kind for notice in memory.notices.values()]


def test_small_moves_add_up_to_a_notice_which_goes_if_the_time_comes_back():
    assert kinds(after(stop(), stop(6))) == kinds(after(stop(), stop(30), stop(2))) == []
    [notice] = after(stop(), stop(6), stop(12), stop(40)).notices.values()
    assert (notice.kind, notice.was, notice.new_time) == ("retimed", utc(NOON), utc(NOON + 2400))


def test_a_provisional_stop_moves_and_goes_in_silence_but_a_late_tap_can_still_find_it():
    memory = after(stop(purpose="episode"), stop(60, purpose="episode"), None)
    assert (kinds(memory), memory.gone["p"].site) == ([], "bay")
    assert kinds(after(stop(purpose="episode", tentative=False), None)) == ["recalled"]


def test_a_notice_follows_its_stop_and_seeing_an_old_one_clears_no_newer():
    memory = after(stop(), stop(30))
    old = memory.notices["p"].id
    memory.notices["p"].refused = Refused(action="accept", at=utc(NOON))
    assert kinds(after(stop(truck=None), memory=memory)) == ["recalled"]
    after(stop(truck="two"), memory=memory).see([old])
    assert kinds(memory) == ["moved"] and memory.notices["p"].refused
    assert kinds(after(stop(), stop(truck="two"), stop())) == []
