import numpy as np

from dustcast.core.render.figures import Figure
from dustcast.core.render.page import Part, Report
from dustcast.core.render.tables import Ranged, Table, print_table
from tests.support.browser import chromium, watched_page


def test_markup_in_a_label_is_drawn_as_text(tmp_path):
    name = '<a href="x">月湾</a> &amp; <b>'
    trace = {"type": "bar", "name": name, "x": np.array([name]), "y": np.float32([1]), "showlegend": True}
    Report(name, name, [Part(name, [Figure(name, [trace]), Table([name], [[name]])])]).publish(tmp_path / "r.html")
    with chromium() as browser, watched_page(browser) as page:
        page.goto((tmp_path / "r.html").as_uri())
        assert page.locator(".legendtext, .xtick text, td, h1").all_text_contents() == [name] * 4


def test_a_terminal_table_keeps_numbers_whole_and_control_codes_out(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "10")
    print_table(Table(["Site", "Error", "Cases", "Bias"], [["[red]\x1b[2J", Ranged(1.234, 1, 2), 1234567, np.nan]]))
    assert capsys.readouterr().out.splitlines()[2].split() == ["[red]", "[2J", "1.23", "1,234,567", "–"]
