"""The manual's commands run, and its links and generated tables hold."""

import re
import runpy
import shlex

import pytest

from answers import INERTIA
from clock_lab import inspect, simulate
from command import ROOT, clock

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_commands(page, folder):
    """Each `./clock` line of a page. A live run is cut short, and never waits for a user's node."""
    lines = re.findall(r"^\./clock (?!test|view)(.*)", (ROOT / page).read_text(), re.MULTILINE)
    assert lines
    for line in lines:
        words = [
            str(ROOT / w) if w.startswith("tests/") else w for w in shlex.split(line, comments=True)
        ]
        if words[0] in ("run", "webots"):
            words += [f"namespace:={folder.name}"] + ["duration:=0.5"] * ("duration" not in line)
            words += ["lockstep:=false"] * ("controller:=none" in line)
        clock(*words, cwd=folder)


@pytest.mark.ros
@pytest.mark.parametrize(
    "page", ["README.md", "docs/lab.md", "docs/clockwork.md", "docs/webots.md"]
)
def test_a_pages_commands_run(page, tmp_path):
    run_commands(page, tmp_path)


@pytest.mark.ros
def test_the_tutorial_finds_the_machine_and_improves_its_gains(tmp_path):
    run_commands("docs/tutorial.md", tmp_path)
    before, after = (
        simulate(tmp_path / f"{name}.yaml").metrics() for name in ("identified", "tuned")
    )
    for name, found in inspect(tmp_path / "identified.yaml").joints.items():
        assert [found["inertia"], found["friction"], found["damping"]] == pytest.approx(
            [INERTIA[name], 0.003, 0.002], rel=0.05
        )
        assert after[name]["settling_time"] < before[name]["settling_time"]


def test_the_python_example_runs(capsys):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/lab.md").read_text(), re.DOTALL)
    exec(code)
    assert capsys.readouterr().out.startswith("2.689")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in path.read_text().lower()


def test_the_generated_tables_are_current():
    figures = runpy.run_path(str(ROOT / "docs/make_figures.py"))
    for page in figures["TABLES"]:
        assert (ROOT / "docs" / page).read_text() == figures["with_table"](page), (
            "run docs/make_figures.py"
        )
