"""Redraws the pictures of tuning.md: `.venv/bin/python docs/make_tuning_figures.py`."""

from pathlib import Path

import numpy as np

from clock_lab import margins, sweep

IMAGES = Path(__file__).resolve().parent / "images"

if __name__ == "__main__":
    sweep(kp=1, kd=[0.1, 0.4, 1], duration=6).plot(IMAGES / "tuning_overlay.png")
    grid = {"kp": np.geomspace(0.05, 5, 40), "kd": np.geomspace(0.01, 1, 40)}
    sweep(**grid).plot(IMAGES / "tuning_sweep.png")
    margins("realistic").plot(IMAGES / "tuning_bode.png")
