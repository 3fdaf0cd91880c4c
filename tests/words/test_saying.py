import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from markupsafe import Markup

import dustcast
from dustcast.core.render.environment import environment
from dustcast.core.words import formats, say, say_as, say_count, speaking, spoken
from dustcast.planning.alert import Entry
from dustcast.planning.history import note_of
from dustcast.planning.passes import PassEntry
from tests.planning.timeline import Timeline
from tests.support.words import has_english

NOW = datetime(2027, 1, 2, 4, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("text", "english", "chinese"),
    [
        (lambda: formats.duration(5400), "1 h 30 min", "1 小时 30 分"),
        (lambda: formats.relative(NOW - 3 * 86_400, NOW), "3 days ago", "3 天前"),
        (lambda: formats.relative(NOW + 300, NOW), "in 5 min", "5 分钟后"),
        (lambda: formats.clock(NOW, "Asia/Shanghai", NOW), "12:00", "12:00"),
        (lambda: formats.clock(NOW + 13 * 3600, "Asia/Shanghai", NOW), "Sun 01:00", "周日 01:00"),
        (lambda: formats.clock(NOW + 5 * 86_400, "UTC", NOW), "7 Jan 04:00", "1月7日 04:00"),
        (lambda: formats.day(datetime.fromtimestamp(NOW, UTC)), "2 Jan 2027", "2027年1月2日"),
        (lambda: formats.number(12345.6), "12,346", "12,346"),
        (lambda: formats.listed("abc"), "a, b and c", "a、b和c"),
        (lambda: formats.sentence("no"), "No.", "No。"),
        (lambda: say_count("{count} day", "{count} days", 1), "1 day", "1 天"),
        (lambda: say_as("Chinese AQI", "Good") + say_as("AQI", "Good"), "GoodGood", "良良好"),
    ],
)
def test_formats_follow_the_language(text, english, chinese):
    with speaking("zh"):
        assert text() == chinese
    assert text() == english


def test_a_language_whose_file_is_gone_is_spoken_as_english():
    with speaking("tlh"):
        assert (spoken(), say("Overview")) == ("en", "Overview")


def test_values_stay_text_beside_markup():
    assert say("{a} & {b}", a="{b}<", b=1) == "{b}< & 1"
    assert say("{a} & {b}", a="<i>", b=Markup("<br>")) == Markup("&lt;i&gt; &amp; <br>")


def test_a_template_does_not_keep_its_first_readers_language():
    template = environment("dustcast.core.render").from_string("{{ 60 | duration }}")
    with speaking("zh"):
        assert template.render() == "1 分钟"
    assert template.render() == "1 min"


def test_an_alerts_stored_message_is_in_its_sites_language_whoever_acts():
    with speaking("zh"):
        alert = Timeline().run(pm25=80).alert
        assert not any(has_english(note_of(entry)) for entry in alert.history)
    assert "went over the threshold" in alert.message


@pytest.mark.parametrize(
    ("kind", "change", "by", "note", "chinese"),
    [
        (Entry, "opened", None, "hold: frost; urgency low", "暂缓，因为路面可能结冰；紧急程度：低"),
        (Entry, "opened", None, "stuck, spike", "停滞不变，且异常跳变"),
        (Entry, "resolved", None, "data_lost", "有效数据中断"),
        (Entry, "overridden", "li", "frost: salted: twice", "路面可能结冰（salted: twice）"),
        (Entry, "dismissed", "li", "the site was retired", "点位已停用"),
        (Entry, "dismissed", "li", "rain", "rain"),
        (Entry, "opened", "li", "dispatch", "dispatch"),
        (PassEntry, "missed", "li", "blocked: a crane", "道路不通（a crane）"),
        (PassEntry, "released", None, "the truck is out of service", "车辆已停运"),
    ],
)
def test_the_services_notes_are_translated_and_a_persons_are_not(kind, change, by, note, chinese):
    with speaking("zh"):
        assert note_of(kind(at=NOW, change=change, by=by, note=note)) == chinese


def test_a_third_language_is_a_file(tmp_path):
    shutil.copytree(Path(dustcast.__file__).parent, tmp_path / "dustcast")
    po = 'msgid ""\nmsgstr "Content-Type: text/plain; charset=utf-8\\nLanguage: de\\n"\n\n'
    po += 'msgid "Overview"\nmsgstr "Übersicht"\n'
    (tmp_path / "dustcast/core/words/catalogue/de.po").write_text(po, encoding="utf-8")
    program = """
from datetime import date
from dustcast.core.words import formats, say, speaking
from dustcast.settings.dispatch import DispatchRules
with speaking(DispatchRules(language="de").language):
    print(say("Overview"), say("Alerts"), formats.number(1234.5, 1), formats.day(date(2027, 3, 2)), sep="|")
"""
    ran = subprocess.run([sys.executable, "-Xutf8", "-c", program], cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert ran.stdout.strip() == "Übersicht|Alerts|1.234,5|2. März 2027", ran.stderr
