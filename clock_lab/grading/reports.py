"""Writes a plot and a log for each submission."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from textwrap import fill, shorten
from typing import Any

from clock_core.files import destination, replacing
from clock_lab.grading.marks import PASS
from clock_lab.grading.spec import Case
from clock_lab.grading.worker import CaseResult
from clock_lab.metrics.metrics import response_steps

LONGEST_NAME = 100  # bytes
CASES_ACROSS, SHOWN_CASES, SHOWN_JOINTS = 3, 24, 10


class Reports:
    def __init__(self, folder: Path, names: Iterable[str]) -> None:
        """Raises InputError or OSError if the folder cannot be written."""
        folder = folder.expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        self._stems: dict[str, Path] = {}
        taken = set()
        for name in names:
            plain = re.sub(r"[^\w.-]+", "_", name).encode()[-LONGEST_NAME:].decode(errors="ignore")
            stem = plain = plain.lstrip(".-")
            count = 1
            while stem.casefold() in taken:  # macOS and Windows ignore case
                count += 1
                stem = f"{plain}_{count}"
            taken.add(stem.casefold())
            self._stems[name] = folder / stem
            destination(f"{self._stems[name]}.log")

    def write(self, name: str, results: Sequence[tuple[Case, CaseResult]], log: str) -> None:
        summary = "".join(
            f"{case.name}: {result.mark.status}{result.mark.reason and ': '}{result.mark.reason}\n"
            for case, result in results
        )
        with replacing(f"{self._stems[name]}.log") as partial:
            partial.write_text(f"{name}\n{summary}\n{log}", "utf-8", "backslashreplace")
        _plot(f"{self._stems[name]}.png", name, results[:SHOWN_CASES])


def _plot(path: str, name: str, results: Sequence[tuple[Case, CaseResult]]) -> None:
    """For each case, the response above the command."""
    from clock_lab.plotting import figure_panels

    across = min(len(results), CASES_ACROSS)
    down = -(-len(results) // across)
    with figure_panels(path, 2 * down, across, height_ratios=[1.7, 1] * down) as grid:
        grid[0, 0].figure.suptitle(name.encode(errors="replace").decode(), fontweight="bold")
        for i in range(across * down):
            upper, lower = grid[2 * (i // across) :, i % across][:2]
            if i < len(results):
                draw_case(upper, lower, *results[i])
            for panel in (upper, lower):
                if not panel.lines:
                    panel.set_axis_off()


def draw_case(upper: Any, lower: Any, case: Case, result: CaseResult) -> None:
    from clock_lab.plotting import draw_line

    mark = result.mark
    colour = "C2" if mark.status == PASS else "C3"
    reason = fill(shorten(mark.reason, 170 if result.responses else 420, placeholder="…"), 62)
    upper.set_title(f"{case.name}: {mark.status}\n{reason}".strip(), color=colour, fontsize=9)
    for i, (joint, response) in enumerate(list(result.responses.items())[:SHOWN_JOINTS]):
        time, line_colour = response.time, f"C{i}"
        draw_line(upper, time, response.value, color=line_colour, label=joint)
        draw_line(upper, time, response.reference, "k--", lw=0.7, label="" if i else "reference")
        draw_line(lower, time, response.command, color=line_colour, drawstyle="steps-post")
        for step in response_steps(response, case.band, case.about, 1):
            if bound := case.limits[joint].get("settling_time"):
                label = "" if i else "settling limit"
                upper.axvline(step["time"] + bound, color="0.4", ls=":", label=label)  # type: ignore[operator]
        upper.set_ylabel(
            f"{'speed' if response.joint.tracks_speed else 'position'} "
            f"[{response.joint.tracked_unit}]"
        )
        lower.set_ylabel(f"command [{response.joint.input_unit}]")
    if result.responses:
        lower.sharex(upper)
        lower.set_xlabel("time [s]")
        upper.legend(fontsize=8, loc="lower right")
