"""Runs the `clock` command as a user would."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
CLOCK = [sys.executable, "-m", "clock_lab"]


def clock(*words, status=0, **options):
    done = subprocess.run(
        [*CLOCK, *map(str, words)], capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == status, done.stderr
    return done


def clock_json(*words, **options):
    return json.loads(clock(*words, "--json", **options).stdout)


def refusal(*words, **options):
    """The one line that a mistake must give."""
    done = clock(*words, status=2, **options)
    [line] = done.stderr.splitlines()
    assert line.startswith("error: ")
    assert not done.stdout
    return line


def read_rows(path):
    return np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2)
