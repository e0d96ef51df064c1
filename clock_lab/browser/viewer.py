"""The viewer's loop: at display rate, act on clicks, sample the run, and update the page."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import viser

from clock_core.errors import InputError
from clock_core.model.urdf import Robot, parse_robot
from clock_core.ros import topics
from clock_lab.browser.axes import Axis, grouped_axes, plant_parameters
from clock_lab.browser.controls import Controls
from clock_lab.browser.group import Group
from clock_lab.browser.link import SIM, Link, by_joint
from clock_lab.browser.nudges import Nudges
from clock_lab.browser.page import Page
from clock_lab.browser.scene import Scene
from clock_lab.browser.shapes import link_shapes
from clock_lab.printing import print_notices

FRAME = 1 / 30  # s
FRAMES_PER_PLOT = 3
NUDGE_POLL = 0.001  # s; a fast run covers many simulated seconds in a frame


class Viewer:
    def __init__(self, server: viser.ViserServer, link: Link) -> None:
        self._server, self._link = server, link
        self._page = page = Page(server)
        self._controls = Controls(page, link)
        self._nudges = Nudges(link)
        self._selector = page.gui.add_dropdown("Show", ["all"], visible=False)
        self._robot: Robot | None = None
        self._scene: Scene | None = None
        self._groups: dict[str, list[Axis]] = {}
        self._group: Group | None = None
        self._choice: tuple[list[Axis], str | None] | None = None  # what `_group` shows
        self._plant_unknown = False

    def run(self, until: Callable[[], bool]) -> None:
        frame = 0
        try:
            while not until():
                now = time.monotonic()
                self._frame(now, in_full=frame % FRAMES_PER_PLOT == 0)
                frame += 1
                while self._nudges.began and time.monotonic() < now + FRAME:
                    time.sleep(NUDGE_POLL)
                    if self._link.poll(time.monotonic()):
                        self._nudges.end_due()
                time.sleep(max(now + FRAME - time.monotonic(), 0.0))
        finally:
            self._nudges.end_all()

    def _frame(self, now: float, in_full: bool) -> None:
        link = self._link
        link.poll(now)
        self._nudges.end_due()
        self._page.act()
        if (description := link.take_description()) is not None:
            self._load(description)
        if in_full:
            self._controls.look(tells_time=bool(self._group and self._group.tells_time))
            self._controls.draw()
            self._ask_about_plant()
            self._choose_group()
        if self._group:
            self._group.poll(now)
        if self._server.get_clients():
            if self._scene:
                self._scene.fit()
                self._scene.show(by_joint(link.state, link.state.position))
            if self._group and in_full:
                self._group.draw()

    def _load(self, description: str) -> None:
        """Begin afresh, as a simulator has started."""
        self._nudges.end_all()
        self._page.fault.show("")
        if self._scene:
            self._scene.remove()
        self._robot, self._scene, self._groups, self._choice = None, None, {}, None
        try:
            self._robot = parse_robot(description, Path(topics.DESCRIPTION).absolute())
        except InputError as error:
            self._notify(str(error))
            return
        shapes, notice = link_shapes(self._robot)
        self._notify(notice)
        self._scene = Scene(self._server, self._robot, shapes)
        self._plant_unknown = True

    def _ask_about_plant(self) -> None:
        """The URDF does not say which joints this run has locked, or what it has overridden."""
        if self._robot and self._plant_unknown:
            self._plant_unknown = False
            done = partial(self._on_plant, self._robot)
            self._link.calls.get(SIM, plant_parameters(self._robot), done)

    def _on_plant(self, robot: Robot, plant: dict[str, Any]) -> None:
        if robot is not self._robot:
            return
        self._plant_unknown = not plant
        try:
            self._groups = grouped_axes(robot, plant) if plant else {}
        except InputError as error:  # robot_description is not this simulator's
            self._notify(str(error))
        self._selector.options = list(self._groups) or self._selector.options

    def _choose_group(self) -> None:
        self._selector.visible = len(self._groups) > 1
        name = self._selector.value
        nodes = (f"{name}_controller", "clock_controller")
        controller = next((node for node in nodes if node in self._controls.controllers), None)
        axes = self._groups.get(name, [])
        if (axes, controller) != self._choice:
            self._choice = axes, controller
            if self._group:
                self._group.remove()
            self._group = (
                Group(self._page, self._link, self._nudges, axes, controller) if axes else None
            )

    def _notify(self, notice: str) -> None:
        self._page.notice.show(notice)
        print_notices([notice] if notice else [])
