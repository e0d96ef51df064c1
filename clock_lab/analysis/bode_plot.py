"""The Bode plot of a loop."""

from typing import TYPE_CHECKING

import numpy as np

from clock_lab.plotting import MAX_LINES, figure_panels
from clock_lab.saving import FilePath

if TYPE_CHECKING:
    from clock_lab.analysis.margins import Margins


def plot_bode(margins: "Margins", path: FilePath) -> None:
    with figure_panels(path, 2, 1, height=2.4, sharex=True) as panels:
        gain, phase = panels[:, 0]
        for i, (joint, (frequency, loop)) in enumerate(list(margins.responses.items())[:MAX_LINES]):
            found = margins.joints[joint]
            degrees = np.degrees(np.unwrap(np.angle(-loop))) - 180
            label = f"{joint}: {found['phase_margin_deg']:.1f}° at {found['crossover']:.3g} rad/s"
            gain.semilogx(
                frequency, 20 * np.log10(np.abs(loop) + 1e-300), color=f"C{i}", label=label
            )
            phase.semilogx(frequency, degrees, color=f"C{i}")
            for panel in (gain, phase):
                panel.axvline(found["crossover"], color=f"C{i}", ls=":", lw=1)
        gain.axhline(0, color="k", lw=0.7)
        phase.axhline(-180, color="k", lw=0.7)
        gain.set(ylabel="open-loop gain [dB]", ylim=(-80, 80))
        phase.set(ylabel="phase [°]", xlabel="frequency [rad/s]", ylim=(-360, 0))
        phase.xaxis.set_major_formatter("{x:g}")
        gain.legend()
