"""The plots, sliders and nudge buttons of the axes that the page is showing."""

import math
from functools import partial

import viser

from clock_control.references.signals import TIMEKEEPERS
from clock_core.ros.topics import nanoseconds
from clock_lab.browser.axes import Axis
from clock_lab.browser.gains import Gains
from clock_lab.browser.link import Link, by_joint
from clock_lab.browser.nudges import DURATION, Nudges, nudge_torque
from clock_lab.browser.page import Page
from clock_lab.browser.plots import Plot

DIRECTIONS = {"Nudge −": -1.0, "Nudge +": 1.0}
TIME_REFERENCES = {reference.__name__ for reference in TIMEKEEPERS}


class Group:
    """`controller` is the node that drives these axes, if it is a built-in one."""

    def __init__(
        self, page: Page, link: Link, nudges: Nudges, axes: list[Axis], controller: str | None
    ) -> None:
        self._link, self._nudges = link, nudges
        self._folders: list[viser.GuiFolderHandle] = []
        self._gains: list[Gains] = []
        for axis in axes:
            with page.gui.add_folder(axis.name) as folder:
                hint = f"{nudge_torque(axis):.2g} N·m for {DURATION:g} s"
                buttons = page.gui.add_button_group("", list(DIRECTIONS), hint=hint)
            buttons.on_click(page.handler(partial(self._nudge, axis)))
            self._folders.append(folder)
            if controller and axis.effort_limit:
                self._gains.append(Gains(page, link.calls, folder, controller, axis))

        link.follow_error(controller)
        driven = [axis for axis in axes if axis.effort_limit] or axes
        motors = [axis.name for axis in driven]
        joints = motors + [joint for axis in driven for joint in axis.joints if joint != axis.name]
        # The plot's axis has three decimals, too few for a small motor.
        unit, scale = ("N·m", 1.0) if max(map(nudge_torque, driven)) > 0.01 else ("mN·m", 1e3)
        self._shows_error = controller is not None
        title = "Error [°]" if controller else "Angle [°]"
        with page.plots:
            self._angles = Plot(page.gui, title, joints, math.degrees(1))
            self._efforts = Plot(page.gui, f"Effort [{unit}]", motors, scale)

    @property
    def tells_time(self) -> bool:
        return any(gains.reference in TIME_REFERENCES for gains in self._gains)

    def poll(self, now: float) -> None:
        state = self._link.state
        angles = self._link.error if self._shows_error else state
        self._angles.add(nanoseconds(angles.header.stamp) / 1e9, by_joint(angles, angles.position))
        self._efforts.add(self._link.time, by_joint(state, state.effort))
        for gains in self._gains:
            gains.poll(now)

    def draw(self) -> None:
        self._angles.draw()
        self._efforts.draw()

    def remove(self) -> None:
        for gains in self._gains:
            gains.removed = True
        for folder in self._folders:
            folder.remove()
        self._angles.remove()
        self._efforts.remove()

    def _nudge(self, axis: Axis, button: str) -> None:
        self._nudges.begin(axis, DIRECTIONS[button])
