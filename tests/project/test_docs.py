"""The manual's commands run, and its links and generated tables hold."""

import re

import pytest

import make_figures
import pages
from command import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NUMBER = r"-?\d+\.?\d*(?:e[-+]?\d+)?"


def words_and_numbers(text):
    return re.sub(NUMBER, "0", text).split(), [float(x) for x in re.findall(NUMBER, text)]


@pytest.mark.ros
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_commands_run_and_print_what_it_shows(page, tmp_path):
    blocks = list(pages.run_page(page, tmp_path))
    assert blocks or "\n./clock " not in page.read_text()
    for block, output in blocks:
        if page.name in pages.EXACT and block["shown"] is not None:
            words, numbers = words_and_numbers(block["shown"])
            assert words_and_numbers(output) == (words, pytest.approx(numbers, rel=1e-3, abs=1e-6))
    for picture in (
        re.findall(r"--plot (\S+)", page.read_text()) if page.name in pages.EXACT else ()
    ):
        assert (tmp_path / picture).read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_every_page_is_in_the_readme():
    assert [p.name for p in PAGES[1:] if f"(docs/{p.name})" not in PAGES[0].read_text()] == []


def test_the_table_of_settings_is_current():
    text = (ROOT / "docs/settings.md").read_text()
    assert text == make_figures.with_table("settings.md"), "run docs/make_figures.py"
