"""A row that moves one joint's target, through the joint_targets topic."""

import math
from collections.abc import Callable

from clock_core.machine.joint_info import JointInfo
from clock_lab.browser.entries import BOX, SLIDER, Entries
from clock_lab.browser.joints import Steered, shown_unit
from clock_lab.browser.run import Run

HINT = "Holds the joint's target here. Empty the box to follow the reference again."


class Target:
    """The slider follows the reference, and the box is empty, until a user sets a target."""

    def __init__(
        self,
        entries: Entries,
        run: Run,
        steered: Steered,
        joint: JointInfo,
        report: Callable[[str, str], None],
    ) -> None:
        self._run, self._joint, self._report = run, steered.name, report
        unit, self._scale = shown_unit(joint)
        self._stops = steered.lower * self._scale, steered.upper * self._scale
        self._half_range, self._step = (1.0, 0.001) if joint.slides else (180.0, 1.0)
        self._centre = 0.0  # of the slider of a joint without stops
        self.entry = entries.add(f"target [{unit}]", HINT, [SLIDER, BOX], self._enter)

    def draw(self) -> None:
        held, scale = self._run.held.get(self._joint), self._scale
        value = scale * (self._run.link.references.get(self._joint, 0.0) if held is None else held)
        self.entry.text = "" if held is None else f"{value:.10g}"
        self.entry.placeholder = f"{value:.5g}"
        if abs(value - self._centre) > self._half_range + self._step / 2:
            self._centre = self._half_range * round(value / self._half_range)
        low, high = self._centre - self._half_range, self._centre + self._half_range
        if math.isfinite(self._stops[1] - self._stops[0]):
            low, high = self._stops
        step = self._step
        self.entry.place_slider(step * math.ceil(low / step), high, step, round(value, 3))

    def _enter(self, text: str, _: bool) -> None:
        held, link = self._run.held, self._run.link
        if not text:
            held.pop(self._joint, None)
            link.aim({})  # the topic can only restore all references at once
        else:
            try:
                value = float(text.replace("−", "-"))
            except ValueError:
                value = math.nan
            if not abs(value) < 1e9:
                self._report("the target", f"the target must be a number or empty, not {text!r}")
                return
            held[self._joint] = value / self._scale
        if held:
            link.aim(held)
        self._report("the target", "")
