"""The controls of the joints that the page is showing: their targets, gains and nudges."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import viser

from clock_bringup.drawing.readouts import is_driven, number
from clock_core.machine.joint_info import JointInfo
from clock_core.maths.drive import INTERFACES
from clock_lab.browser.entries import BOX, SLIDER, TICK, Entries
from clock_lab.browser.link import SIM
from clock_lab.browser.mirror import Mirror
from clock_lab.browser.page import Click, Page
from clock_lab.browser.run import DURATION, Run, Steered, nudge_torque, shown_unit

STEPS = 200  # along a slider
REACH = {"kp": 50.0, "kd": 20.0, "ki": 50.0}  # per kg·m²: enough for a brisk, well-damped loop
WIDEST = 100  # a slider reaches at most this many times the value that it was fitted to
HINT = "Holds the joint's target here. Empty the box to follow the reference again."
DIRECTIONS = {"Nudge −": -1.0, "Nudge +": 1.0}


def gain_names(controller: Mirror, joint: str | None) -> list[str]:
    """The running law's gains for one joint, or with None those that it has for the machine."""
    values = controller.values
    names = list(values.get("law_gains") or ())
    if values.get("passthrough" if joint is None else f"{joint}.passthrough") is True:
        return []  # the law does not drive it
    if joint is None:
        return [name for name in names if not any(key.endswith(f".{name}") for key in values)]
    if values.get("controller") != "none" and values.get(f"{joint}.drive") not in INTERFACES:
        names.append("max_effort")
    return [name for name in dict.fromkeys(names) if f"{joint}.{name}" in values]


class Gain:
    """`inertia` suggests how far the usual gains may need to go. `report` gets any refusal."""

    def __init__(
        self,
        entries: Entries,
        controller: Mirror,
        joint: str | None,
        name: str,
        inertia: float,
        report: Callable[[str, str], None],
    ) -> None:
        self._controller, self._report = controller, report
        self._key, self._label = f"{joint}.{name}" if joint else name, name.removeprefix("gains.")
        self._reach = REACH.get(name, 0.0) * inertia
        self._slid: set[float] = set()  # since the slider's range was last fitted
        self._shown: Any = None
        self._low, self._high = 0.0, 1.0
        controller.watched.add(self._key)
        self._kind = type(controller.values[self._key])
        inputs = {bool: [TICK], list: [BOX]}.get(self._kind, [SLIDER, BOX])
        self.entry = entries.add(
            self._label, controller.descriptions.get(name, ""), inputs, self._enter
        )

    def draw(self) -> None:
        value: Any = self._controller.values.get(self._key)
        if value == self._shown:
            return
        self._shown, self.entry.text = value, _text(value)
        if type(value) in (int, float):
            # The range stays as it is under a user's hand, and otherwise suits the value.
            if value not in self._slid and math.isfinite(value):
                self._slid.clear()
                self._fit(value)
            step = self._high / STEPS
            step = math.ceil(step) if self._kind is int else step
            self.entry.place_slider(self._low, self._high, step, value)

    def _fit(self, value: float) -> None:
        size = min(abs(value), 1e300)
        wanted = max(2 * size, min(self._reach, WIDEST * size)) or self._reach or self._high
        self._high = _round_up(max(wanted, 10) if self._kind is int else max(wanted, 1e-300))
        self._low = -self._high if value < 0 else 0.0

    def _enter(self, text: str, slid: bool) -> None:
        try:
            value = _parse(text, self._kind)
        except ValueError:
            wanted = {int: "a whole number", list: "numbers with commas between them"}
            fault = f"{self._label} must be {wanted.get(self._kind, 'a number')}, not {text!r}"
            self._report(self._label, fault)
            return
        self._slid = self._slid | {value} if slid else set()
        self._report(self._label, "")
        self._controller.set(self._key, value, self._on_reply)

    def _on_reply(self, fault: str) -> None:
        """A success says nothing, or it could wipe the message of a later entry."""
        if fault:
            self._report(self._label, fault)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return str(value).lower().removesuffix(".0")


def _parse(text: str, kind: type) -> Any:
    text = text.replace("−", "-")
    if kind is bool:
        return text == "true"
    if kind is list:
        return [float(word) for word in re.split(r"\s*,\s*|\s+", text.strip("[] "))]
    if kind is int:
        if abs(whole := int(text)) >= 2**63:  # more than a ROS parameter holds
            raise ValueError(text)
        return whole
    return float(text)


def _round_up(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    exponent = math.floor(math.log10(value))
    return next(top for m in (1, 2, 5, 10, 20) if (top := float(f"{m}e{exponent}")) >= value)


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


class Group:
    """`controller` aims these joints, if a built-in one does. `report` hears how actions went."""

    def __init__(
        self,
        page: Page,
        run: Run,
        members: list[Steered],
        controller: Mirror | None,
        report: Callable[[str, str], None],
    ) -> None:
        self._page, self._run, self._controller, self._report = page, run, controller, report
        self._folders: list[viser.GuiFolderHandle] = []
        self._rows: list[Gain | Target] = []
        entries = page.entries
        if controller and (shared := gain_names(controller, None)):
            with self._folder("Gains"):
                self._rows += [Gain(entries, controller, None, n, 0.0, report) for n in shared]
        for member in members:
            name, info = member.name, run.info(member.name)
            with self._folder(name):
                if controller and is_driven(run.robot, run.setting, name):
                    # joint_targets holds a position, which says nothing of a speed or a command.
                    if info.tracks_speed or run.setting("controller") == "open_loop":
                        self._rows.append(Gain(entries, controller, name, "amplitude", 0.0, report))
                    else:
                        self._rows.append(Target(entries, run, member, info, report))
                    inertia = member.inertia if member.takes_torque else 0.0
                    for gain in gain_names(controller, name):
                        self._rows.append(Gain(entries, controller, name, gain, inertia, report))
                hint = f"{self._torque(member):.2g} {info.effort_unit} for {DURATION:g} s"
                buttons = page.gui.add_button_group("", list(DIRECTIONS), hint=hint)
            buttons.on_click(page.handler(partial(self._nudge, member)))

    def draw(self) -> None:
        present = bool(self._controller and self._controller.node in self._run.present)
        for row in self._rows:
            row.entry.enabled = present
            row.draw()

    def remove(self) -> None:
        for row in self._rows:
            self._page.entries.remove(row.entry)
        for folder in self._folders:
            folder.remove()

    def _folder(self, label: str) -> viser.GuiFolderHandle:
        self._folders.append(self._page.gui.add_folder(label))
        return self._folders[-1]

    def _torque(self, member: Steered) -> float:
        limit = number(self._run.setting, f"{member.name}.motor_torque", 0.0)
        return nudge_torque(member.inertia, limit)

    def _nudge(self, member: Steered, click: Click) -> None:
        if SIM in self._run.present:
            self._run.nudges.begin(member.name, DIRECTIONS[click.button] * self._torque(member))
        self._report("the nudge", "" if SIM in self._run.present else "the run has ended")
