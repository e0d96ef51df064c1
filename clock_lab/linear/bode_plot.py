"""The Bode plot of some loops, with their margins, beside their closed-loop poles."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from clock_core.errors import InputError
from clock_lab.plotting import MAX_LINES, figure_panels
from clock_lab.results import PlotTarget

MAX_LABELLED = 6  # with more loops, only the one with the least delay margin is labelled
GAIN_RANGE = 80  # dB either way
FASTEST_SHOWN = 0.05  # a pole nearer than this to z = 0 dies out within a period


def plot_bode(
    metrics: Mapping[str, Mapping[str, Any]],
    responses: Mapping[str, tuple[np.ndarray, np.ndarray]],
    poles: Mapping[str, np.ndarray],
    period: float,
    path: PlotTarget,
) -> Any:
    """The arguments are the fields of a Margins."""
    if not responses:
        raise InputError("no joint has margins, so there is nothing to draw")
    worst = sorted(responses, key=lambda j: np.nan_to_num(metrics[j]["delay_margin"], nan=np.inf))
    drawn = [joint for joint in responses if joint in worst[:MAX_LINES]]
    labelled = drawn if len(drawn) <= MAX_LABELLED else worst[:1]
    with figure_panels(path, 2, 2, height=2.7, width=5.5, width_ratios=[3, 2]) as panels:
        gain, phase = panels[:, 0]
        figure, grid = gain.figure, gain.get_gridspec()
        for panel in panels[:, 1]:
            panel.remove()
        plane = figure.add_subplot(grid[:, 1])
        gain.sharex(phase)
        lowest, shown = -270.0, list[np.ndarray]()
        for joint in drawn:
            colour = f"C{labelled.index(joint)}" if joint in labelled else "0.75"
            style = {"color": colour, "zorder": 3 if joint in labelled else 2}
            label = _label(joint, metrics[joint]) if joint in labelled else None
            marks = _draw_loop(gain, phase, *responses[joint], metrics[joint], label, style)
            lowest = min([lowest, *marks])
            if not any(np.array_equal(poles[joint], other) for other in shown):
                shown.append(poles[joint])
                is_shared = sum(np.array_equal(poles[joint], poles[j]) for j in drawn) > 1
                rates = np.log(poles[joint][np.abs(poles[joint]) > FASTEST_SHOWN]) / period
                plane.plot(rates.real, rates.imag, "x", color="k" if is_shared else colour, mew=1.5)
        gain.axhline(0, color="k", lw=0.7)
        for level in np.arange(-180, lowest - 90, -360):
            phase.axhline(level, color="k", lw=0.7)
        low, high = gain.get_ylim()
        gain.set(ylabel="open-loop gain [dB]", ylim=(max(low, -GAIN_RANGE), min(high, GAIN_RANGE)))
        low, high = phase.get_ylim()
        phase.set(ylabel="phase [°]", xlabel="frequency [rad/s]")
        phase.set_ylim(max(low, lowest - 90), high)
        phase.xaxis.set_major_formatter("{x:g}")
        _frame_poles(plane)
        figure.legend(loc="outside upper left", fontsize="small", frameon=False)
    return figure


def _label(joint: str, found: Mapping[str, Any]) -> str:
    parts = [] if found["stable"] else ["UNSTABLE"]
    if not math.isnan(found["crossover"]):
        parts.append(
            f"phase margin {found['phase_margin_deg']:.1f}° at {found['crossover']:.3g} rad/s"
        )
    if not math.isnan(gain := found["gain_margin"]):
        parts.append(
            f"gain margin {gain:.3g} ({20 * math.log10(gain):.1f} dB) "
            f"at {found['phase_crossover']:.3g} rad/s"
        )
    return f"{joint}: {', '.join(parts) or 'no crossing'}"


def _draw_loop(
    gain: Any,
    phase: Any,
    frequency: np.ndarray,
    loop: np.ndarray,
    found: Mapping[str, Any],
    label: str | None,
    style: dict[str, Any],
) -> list[float]:
    """Draw the curves and, if labelled, a bar for each margin. Return the phases at the bars."""
    # A pole on the axis turns the phase by half a turn, which must count as a lag.
    turns = (np.diff(np.angle(loop)) + 1.05 * math.pi) % math.tau - 1.05 * math.pi
    degrees = np.degrees(np.angle(loop[0]) + np.append(0, np.cumsum(turns)))
    anchor = np.interp(np.nan_to_num(found["crossover"]), frequency, degrees)
    degrees -= 360 * math.ceil((anchor - 1) / 360) if found["stable"] else 360 * (degrees[0] > 45)
    gain.semilogx(frequency, 20 * np.log10(np.abs(loop) + 1e-300), label=label, **style)
    phase.semilogx(frequency, degrees, **style)
    marks, bar = [], {"lw": 3, "solid_capstyle": "butt", "marker": "_", **style}
    if label and not math.isnan(at := found["crossover"]):
        marks.append(float(np.interp(at, frequency, degrees)))
        phase.plot([at, at], [marks[0] - found["phase_margin_deg"], marks[0]], **bar)
    if label and not math.isnan(found["gain_margin"]):
        at = max(found["phase_crossover"], frequency[0])
        gain.plot([at, at], [-20 * math.log10(found["gain_margin"]), 0], **bar)
    for at in (found["crossover"], found["phase_crossover"]) if label else ():
        for panel in (gain, phase) if at > 0 else ():
            panel.axvline(at, ls=":", lw=1, **style)
    return marks


def _frame_poles(plane: Any) -> None:
    """Shade the unstable half. The axes are linear near 0 and logarithmic beyond 1."""
    points = np.concatenate([line.get_xydata() for line in plane.lines] + [np.zeros((1, 2))])
    left, right = min(2 * points[:, 0].min(), -1.0), max(2 * points[:, 0].max(), 0.5)
    height = max(2 * np.abs(points[:, 1]).max(), 1.0)
    plane.set_xscale("symlog", linthresh=1)
    plane.set_yscale("symlog", linthresh=1)
    plane.axvspan(0, right, color="C3", alpha=0.08, lw=0)
    plane.axvline(0, color="k", lw=0.7)
    plane.axhline(0, color="k", lw=0.7)
    plane.set(
        xlim=(left, right), ylim=(-height, height), title="closed-loop poles, s = ln(z)/period"
    )
    plane.set(
        xlabel="real part [1/s]; the shaded side is unstable", ylabel="imaginary part [rad/s]"
    )
    plane.title.set_fontsize("medium")
    plane.xaxis.set_major_formatter("{x:g}")
    plane.yaxis.set_major_formatter("{x:g}")
