"""Redraws the manual's plots and rewrites its generated tables: `.venv/bin/python docs/make_figures.py`."""

import math
import re
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import pages
from clock_lab import gears, simulate
from clock_lab.cli.manual import settings_tables

DOCS = Path(__file__).resolve().parent
TABLES = {"settings.md": settings_tables}


def with_table(page: str) -> str:
    """A page's text, with what stands between its two markers made anew."""
    head, _, tail = re.split(r"<!-- (?:end of )?generated -->\n", (DOCS / page).read_text("utf-8"))
    return f"{head}<!-- generated -->\n{TABLES[page]()}<!-- end of generated -->\n{tail}"


def draw(
    name: str, x_label: str, y_label: str, curves: dict[str, tuple[np.ndarray, np.ndarray]]
) -> None:
    figure = Figure((7, 2.6), layout="constrained")
    panel = figure.subplots()
    for label, curve in curves.items():
        panel.plot(*curve, label=label, lw=1.2)
    panel.set(xlabel=x_label, ylabel=y_label)
    panel.grid(alpha=0.3)
    panel.legend(
        fontsize=8, ncols=len(curves), loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False
    )
    figure.savefig(DOCS / f"images/{name}.png", dpi=100)


def draw_clockwork() -> None:
    trace = simulate("geared", duration=10)
    draw(
        "geared",
        "time [s]",
        "turns",
        {j: (trace["time"], trace[f"{j}.position"] / math.tau) for j in trace.joints},
    )

    turns = np.linspace(0, 1, 2)
    shafts = {
        "input": 1,
        "after 50:60": gears([50, 60]).ratio,
        "after 20:40": gears([50, 60], [20, 40]).ratio,
    }
    draw(
        "gears",
        "turns of the input",
        "turns",
        {name: (turns, turns * float(r)) for name, r in shafts.items()},
    )

    trace = simulate("cam", start_time="5:08:50", duration=10.5)
    time, late = trace["time"] - 10, trace["time"] > 9.2
    names = {"the cam": "minute_joint.reference", "the hand": "minute_joint.position"}
    curves = {
        name: (time[late], np.degrees(trace[column][late]) / 6) for name, column in names.items()
    }
    draw("cam", "seconds after 5:09", "minutes shown", curves)

    trace = simulate("escapement", duration=80, **{"balance_joint.initial_velocity": 0.2})
    draw(
        "escapement",
        "time [s]",
        "angle [rad]",
        {"the balance, from a small push": (trace["time"], trace["balance_joint.position"])},
    )

    traces = {
        law: simulate("hooke", controller=law, start_time="12:00", duration=3600)
        for law in ("feedforward", "hooke")
    }
    curves = {
        law: (t["time"][::50] / 60, -np.degrees(t.error("minute_joint")[::50]))
        for law, t in traces.items()
    }
    draw("hooke", "minutes past the hour", "the hand's lead [°]", curves)

    trace = simulate("row", duration=50)
    curves = {
        f"clock {k}": (trace["time"], trace[f"clock{k}_minute_joint.position"]) for k in range(1, 6)
    }
    draw("row", "time [s]", "minute hand [rad]", curves)


def run_pages() -> None:
    """Rewrite the output that these pages show, and keep the pictures that they show."""
    for name in pages.EXACT:
        with tempfile.TemporaryDirectory() as folder:
            text = pages.with_output(DOCS / name, Path(folder))
            (DOCS / name).write_text(text, "utf-8")
            for picture in re.findall(r"\(images/(.*?)\)", text):
                shutil.copy(Path(folder, picture), DOCS / "images")


if __name__ == "__main__":
    (DOCS / "settings.md").write_text(with_table("settings.md"), "utf-8")
    if sys.argv[1:] != ["settings"]:
        run_pages()
        draw_clockwork()
