"""The viewer's loop: at display rate, act on clicks, sample the run, and update the page."""

import time
from collections.abc import Callable
from pathlib import Path

from clock_bringup.drawing.props import Staging, make_props, read_staging
from clock_core.errors import InputError
from clock_core.model.urdf import parse_robot
from clock_core.ros import topics
from clock_lab.browser.controls import Controls
from clock_lab.browser.group import Group
from clock_lab.browser.link import ViewerNode
from clock_lab.browser.page import Page
from clock_lab.browser.plots import Plots
from clock_lab.browser.run import Run, Steered, grouped
from clock_lab.browser.scene import Scene
from clock_lab.browser.server import Site
from clock_lab.browser.shapes import link_shapes
from clock_lab.results import print_notices

FRAME = 1 / 30  # s
FRAMES_PER_PLOT = 3
NUDGE_POLL = 0.001  # s; a fast run covers many simulated seconds in a frame


class Viewer:
    def __init__(self, site: Site, link: ViewerNode) -> None:
        self._server, self._link = site.server, link
        self._page = page = Page(site)
        self._controls = Controls(page, link)
        self._plots = Plots(page)
        self._selector = page.gui.add_dropdown("Show", ["all"], visible=False)
        self._description = self._notice = ""
        self._run: Run | None = None
        self._scene: Scene | None = None
        self._staging: Staging | None = None
        self._groups: dict[str, list[Steered]] = {}
        self._group: Group | None = None
        self._choice: object = None  # what `_group` was made for

    def run(self, until: Callable[[], bool]) -> None:
        frame = 0
        try:
            while not until():
                now = time.monotonic()
                self._frame(now, in_full=frame % FRAMES_PER_PLOT == 0)
                frame += 1
                while self._run and self._run.nudges.began and time.monotonic() < now + FRAME:
                    time.sleep(NUDGE_POLL)
                    if self._link.poll(time.monotonic()):
                        self._run.nudges.end_due()
                time.sleep(max(now + FRAME - time.monotonic(), 0.0))
        finally:
            if self._run:
                self._run.nudges.end_all()

    def _frame(self, now: float, in_full: bool) -> None:
        link = self._link
        link.poll(now)
        self._page.act()
        if (description := link.take_description()) is not None:
            self._load(description)
        if run := self._run:
            run.nudges.end_due()
            run.poll(now)
            if in_full:
                run.survey()
                self._arrange(run)
        if in_full:
            self._controls.draw(run)
            if self._group:
                self._group.draw()
            self._page.entries.draw()
        if run and self._scene and self._server.get_clients():
            self._scene.fit()
            self._scene.show(link.positions, run.aimed(run.robot.joints), link.time)
            if in_full:
                self._plots.draw()

    def _load(self, description: str) -> None:
        """Begin afresh, as a simulator has started. The same model keeps its scene and cameras."""
        if self._run:
            self._run.nudges.end_all()
        if self._group:
            self._group.remove()
        self._run, self._groups, self._group, self._choice = None, {}, None, None
        self._plots.clear()
        self._page.message.show("")
        if description != self._description:
            self._draw_model(description)
        if self._scene:
            self._run = Run(self._link, self._scene.robot)

    def _draw_model(self, description: str) -> None:
        if self._scene:
            self._scene.remove()
        self._description, self._scene, self._staging = description, None, None
        try:
            robot = parse_robot(description, Path(topics.DESCRIPTION).absolute())
        except InputError as error:
            self._notice = str(error)
        else:
            moving = [name for name, joint in robot.joints.items() if joint.type != "fixed"]
            self._link.follow(moving)
            shapes, self._notice = link_shapes(robot)
            self._scene = Scene(self._server, robot, shapes)
        self._page.notice.show(self._notice)
        print_notices([self._notice] if self._notice else [])

    def _arrange(self, run: Run) -> None:
        """Keep the props, and the chosen group's controls and plots, in step with the run."""
        self._page.notice.show(run.fault or self._notice)
        if not (run.machine and self._scene):
            return
        if (staging := read_staging(run.machine, run.setting)) != self._staging:
            self._staging = staging
            self._scene.set_props(make_props(run.robot, staging))
        if not self._groups:
            self._groups = grouped(run.machine)
            self._selector.options = list(self._groups)
            self._selector.visible = len(self._groups) > 1
        members = self._groups.get(self._selector.value) or next(iter(self._groups.values()))
        run.shown = controller = run.controller_of(members[0].name)
        choice = members, controller, controller and controller.values.get("law_gains")
        if choice != self._choice:
            self._choice = choice
            if self._group:
                self._group.remove()
            report = self._controls.report
            self._group = Group(self._page, run, members, controller, report)
            self._plots.show(run, members)
