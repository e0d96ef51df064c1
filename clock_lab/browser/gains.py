"""Sliders that follow a controller's gains, and change one only when a user moves it."""

import math
from functools import partial
from typing import Any

import viser

from clock_control.settings import GAIN_SETTINGS
from clock_lab.browser.axes import Axis
from clock_lab.browser.calls import Calls
from clock_lab.browser.page import Page

SETTINGS = {setting.name: setting for setting in GAIN_SETTINGS}
LAW_GAINS = {  # a law that is not listed gets every slider
    "pd": ("kp", "kd"),
    "pid": ("kp", "kd", "ki"),
    "feedforward": ("kp", "kd", "gravity_scale"),
    "velocity_free": ("kp", "kd", "filter_rate"),
    "fastest": ("max_effort", "inertia_scale"),
    "position": ("position_gain", "servo_bandwidth", "max_speed"),
    "velocity": ("servo_bandwidth", "max_speed"),
    "hooke": ("kp", "kd"),
    "row": ("kp", "kd", "filter_rate"),
}
REACH = {"kp": 50.0, "kd": 20.0, "ki": 50.0}  # per kg·m²: enough for a brisk, well-damped loop
TYPED_DIGITS = 12  # decimals that the box beside a slider takes
READ_INTERVAL = 0.5  # s


class Gains:
    """The sliders of one axis, which appear in `folder` once their values are known."""

    def __init__(
        self, page: Page, calls: Calls, folder: viser.GuiFolderHandle, node: str, axis: Axis
    ) -> None:
        self._page, self._calls, self._folder = page, calls, folder
        self._node, self._axis = node, axis
        self._sliders: dict[str, viser.GuiSliderHandle[float]] = {}
        self._known: dict[str, float] = {}
        self._unsent: dict[str, float] = {}
        self._read_at = 0.0
        self.reference = ""  # what the axis follows
        self._busy = self.removed = False

    def poll(self, now: float) -> None:
        """Make one call at a time, so that a drag neither floods the controller nor jumps back."""
        if self._busy:
            return
        if self._unsent:
            gain, value = self._unsent.popitem()
            self._busy = True
            self._calls.set(self._node, f"{self._axis.name}.{gain}", value, self._on_written)
        elif now >= self._read_at:
            self._busy, self._read_at = True, now + READ_INTERVAL
            own = [f"{self._axis.name}.{name}" for name in ("reference", *SETTINGS)]
            self._calls.get(self._node, ["controller", *own], self._on_read)

    def _on_moved(self, gain: str, value: float) -> None:
        self._unsent[gain] = self._known[gain] = value

    def _on_written(self, fault: str) -> None:
        self._busy = False
        self._page.fault.show(fault)

    def _on_read(self, values: dict[str, Any]) -> None:
        self._busy = False
        if self.removed or not values:
            return
        self.reference = values[f"{self._axis.name}.reference"]
        for gain in LAW_GAINS.get(values["controller"], SETTINGS):
            value = values[f"{self._axis.name}.{gain}"]
            if gain in self._unsent or not (isinstance(value, float) and math.isfinite(value)):
                continue
            if value != self._known.get(gain) or value > self._sliders[gain].max:
                self._show(gain, value)

    def _show(self, gain: str, value: float) -> None:
        """Fit the slider's range around a value, so that the page never clips it."""
        top = _round_up(max(2 * value, REACH.get(gain, 0.0) * self._axis.inertia) or 1.0)
        digits = max(2 - math.floor(math.log10(min(top / 2, 10 * value or top))), 0)
        if gain not in self._sliders:
            with self._folder:
                slider = self._page.gui.add_slider(
                    gain, 0.0, top, 10.0**-digits, value, hint=SETTINGS[gain].summary()
                )
            slider.on_update(self._page.handler(partial(self._on_moved, gain)))
            self._sliders[gain] = slider
        slider, self._known[gain] = self._sliders[gain], value
        slider.max, slider.step, slider.precision = top, 10.0**-digits, TYPED_DIGITS
        slider.value = round(value, digits + 1)  # type: ignore[misc]  # mypy misses viser's setter


def _round_up(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    exponent = math.floor(math.log10(value))
    return next(top for m in (1, 2, 5, 10, 20) if (top := float(f"{m}e{exponent}")) >= value)
