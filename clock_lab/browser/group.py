"""The controls of the joints that the page is showing: a folder each, and one for shared gains."""

from collections.abc import Callable
from functools import partial

import viser

from clock_bringup.readouts import is_driven, number
from clock_lab.browser.gains import Gain, gain_names
from clock_lab.browser.joints import Steered
from clock_lab.browser.link import SIM
from clock_lab.browser.mirror import Mirror
from clock_lab.browser.nudges import DURATION, nudge_torque
from clock_lab.browser.page import Click, Page
from clock_lab.browser.run import Run
from clock_lab.browser.targets import Target

DIRECTIONS = {"Nudge −": -1.0, "Nudge +": 1.0}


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
            name, own = member.name, run.info(member.name)
            with self._folder(name):
                if controller and is_driven(run.robot, run.setting, name):
                    # joint_targets holds a position, which says nothing of a speed or a command.
                    if own.tracks_speed or run.setting("controller") == "open_loop":
                        self._rows.append(Gain(entries, controller, name, "amplitude", 0.0, report))
                    else:
                        self._rows.append(Target(entries, run, member, own, report))
                    inertia = member.inertia if member.takes_torque else 0.0
                    for gain in gain_names(controller, name):
                        self._rows.append(Gain(entries, controller, name, gain, inertia, report))
                hint = f"{self._torque(member):.2g} {own.effort_unit} for {DURATION:g} s"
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
