"""Draws the arm study of robots.md, and prints its table.

.venv/bin/python docs/make_arm_study.py
"""

import math
from pathlib import Path
from typing import Any

import numpy as np

from clock_lab import simulate
from clock_lab.plotting import figure_panels

JOINT, SWING = "shoulder_pitch", 200  # degrees in one cycle of the ±50° triangle
FRICTIONLESS = {"makkar_r1": 0, "makkar_r4": 0, "makkar_r6": 0, "load_friction": 0}
GRAVITIES = {"On the ground": 9.81, "In orbit": 0.0}
STUDIES: dict[str, dict[str, dict[str, Any]]] = {
    "friction": {"none": FRICTIONLESS, "r4 = 1 N·m": {"makkar_r4": 1}, "r4 = 2 N·m": {}},
    "speed": {f"{speed} °/s": {"rate": math.radians(speed)} for speed in (5, 10, 15, 20)},
    "end load": {f"{mass} kg": {"payload_mass": mass} for mass in (0, 0.5, 1, 1.5)},
}
CASES: dict[str, dict[str, Any]] = {
    "gravity on, axis level": {},
    "gravity on, axis level, 1 kg at the end": {"payload_mass": 1},
    "gravity on, axis vertical": {"mount": "wall"},
    "gravity on, axis vertical, 1 kg at the end": {"mount": "wall", "payload_mass": 1},
    "gravity off": {"gravity": 0},
    "gravity off, 1 kg at the end": {"gravity": 0, "payload_mass": 1},
}


def torque_loop(settings: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """The shoulder's angle [°] and torque from 45° down to −45° and back, without the reversals."""
    cycle = SWING / math.degrees(settings.get("rate", math.radians(10)))
    trace = simulate("arm_coupled", duration=1.25 * cycle, **settings)
    angle = np.degrees(trace[f"{JOINT}.position"])
    steady = (trace["time"] > cycle / 4) & (np.abs(angle) < 45)
    return angle, np.where(steady, trace[f"{JOINT}.effort"], np.nan)


def draw(path: Path) -> None:
    with figure_panels(path, 2, 3, height=2.6, width=3.6, sharex=True) as panels:
        for row, (place, gravity) in zip(panels, GRAVITIES.items(), strict=True):
            row[0].set_ylabel(f"{place}\nshoulder torque [N·m]")
            for panel, cases in zip(row, STUDIES.values(), strict=True):
                for label, settings in cases.items():
                    panel.plot(*torque_loop({"gravity": gravity, **settings}), label=label)
        for top, bottom, name in zip(*panels, STUDIES, strict=True):
            top.set_title(name.capitalize())
            bottom.set_xlabel("shoulder angle [°]")
            bottom.legend(
                loc="center",
                bbox_to_anchor=(0.5, 0.62),
                ncols=len(bottom.lines),
                columnspacing=0.8,
                handlelength=1,
                fontsize="small",
            )


def table() -> str:
    lines = [
        "| Case | RMS torque, N·m | RMS error with `pd` | with `feedforward` |",
        "|---|---|---|---|",
    ]
    for name, settings in CASES.items():
        runs = [
            simulate("arm_coupled", controller=law, **settings) for law in ("pd", "feedforward")
        ]
        pd, fed = (math.degrees(run.metrics()[JOINT]["rms_error"] or 0) for run in runs)
        torque = np.sqrt(np.mean(runs[1][f"{JOINT}.effort"] ** 2))
        lines.append(f"| {name} | {torque:.2f} | {pd:.2f}° | {fed:.3f}° |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    draw(Path(__file__).parent / "images/arm_study.png")
    print(table(), end="")
