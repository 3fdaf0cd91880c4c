"""Every link in the manual, and every page that the code names, leads somewhere."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them: a repeated heading gains -1, -2 and so on."""
    seen = Counter()
    for heading in re.findall(r"^#+ +(.+?) *$", prose(page), re.M):
        words = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", heading)
        anchor = re.sub(r"[^\w\- ]", "", words.lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def links(page):
    text = re.sub(r"`[^`]*`", "", prose(page))
    found = re.findall(r"\]\(([^)\s]+)[^)]*\)", text) + re.findall(r"^\[[^]]+\]: +(\S+)", text, re.M)
    return [link for link in found if not urlsplit(link).scheme]


def resolves(link, page):
    path, _, anchor = unquote(link).partition("#")
    target = (page.parent / path).resolve() if path else page
    if not (target.exists() and target.is_relative_to(ROOT)):
        return False
    return not anchor or (target.suffix == ".md" and anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_links_resolve(page):
    assert [link for link in links(page) if not resolves(link, page)] == []


@pytest.mark.parametrize("folder", ["service", "models", "deploy", "benchmarks"])
def test_the_pages_that_code_names_exist(folder):
    files = [path for path in (ROOT / folder).rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    assert files
    broken = [
        f"{file.relative_to(ROOT)}: {name}"
        for file in files
        for name in re.findall(r"\bdocs/[\w./-]+\.md(?:#[\w-]+)?", file.read_text(encoding="utf-8", errors="ignore"))
        if not resolves(name, ROOT / "README.md")
    ]
    assert broken == []


def test_a_missing_page_or_heading_is_noticed():
    page = ROOT / "docs/tutorial.md"
    assert "glossary.md" in links(page)
    assert resolves("glossary.md#acting", page)
    assert resolves("#1-install", page)
    assert not resolves("glossary.md#no-such-heading", page)
    assert not resolves("no-such-page.md", page)
