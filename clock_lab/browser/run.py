"""The run that the page is showing: its nodes' parameters, its machine, and pushes on it."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from clock_bringup.drawing.readouts import input_limit, is_driven
from clock_core.errors import InputError
from clock_core.machine.build import build_machine
from clock_core.machine.joint_info import JointInfo
from clock_core.machine.machine import Machine
from clock_core.maths.drive import takes_torque
from clock_core.model.robot import Robot
from clock_core.model.row import place_in_row
from clock_core.settings.schema import MACHINE, owned_by
from clock_core.settings.values import MIXED, Settings
from clock_lab.browser.link import CONTROLLER, SIM, ViewerNode
from clock_lab.browser.mirror import Mirror

JOINTS_PER_GROUP = 4
DURATION = 0.3  # simulated seconds
GENTLEST, HARDEST = 5.0, 50.0  # rad/s² that a nudge would give a free joint
# Seconds between readings of a node's parameters. Each costs the run some time.
READ_INTERVAL, RARE_INTERVAL = 0.5, 10.0


class Steered(NamedTuple):
    """One coordinate, as the page steers it."""

    name: str  # of the joint with the motor
    joints: list[str]  # all that it moves
    inertia: float  # kg·m² or kg, with any payload
    takes_torque: bool  # its command is one, so states carry it
    lower: float
    upper: float


def shown_unit(joint: JointInfo) -> tuple[str, float]:
    """The unit of a joint's position on the page, and how many make a metre or a radian."""
    return (joint.position_unit, 1.0) if joint.slides else ("°", math.degrees(1))


def grouped(machine: Machine) -> dict[str, list[Steered]]:
    """The coordinates by group: each clock of a row, all of a few, or else one by one."""
    groups: dict[str, list[Steered]] = {}
    home = machine.at()
    for i, coordinate in enumerate(machine.coordinates):
        place = place_in_row(coordinate.name)
        group_name = "all" if len(machine.coordinates) <= JOINTS_PER_GROUP else coordinate.name
        joints = [machine.names[joint.slot] for joint in coordinate.joints]
        groups.setdefault(f"clock{place[0]}" if place else group_name, []).append(
            Steered(
                coordinate.name,
                joints,
                home.inertia(i),
                takes_torque(coordinate.drive),
                coordinate.lower,
                coordinate.upper,
            )
        )
    return groups


def nudge_torque(inertia: float, limit: float) -> float:
    """Half the motor's torque [N·m], unless that would hardly show or would fling the joint."""
    half = limit / 2 if math.isfinite(limit) else 0.0
    return min(max(half, GENTLEST * inertia), HARDEST * inertia)


class Nudges:
    def __init__(self, link: ViewerNode) -> None:
        self._link = link
        self.began: dict[str, float] = {}  # the joints being pushed, and since when

    def begin(self, joint: str, torque: float) -> None:
        self._link.push(joint, torque)
        self.began[joint] = self._link.time

    def end_due(self) -> None:
        for joint, began in list(self.began.items()):
            if not 0 <= self._link.time - began < DURATION - 1e-9:
                self._link.push(joint, 0.0)
                del self.began[joint]

    def end_all(self) -> None:
        """The simulator holds a torque until it is replaced, so none may outlive the viewer."""
        for joint in self.began:
            self._link.push(joint, 0.0)
        if self.began:
            self._link.flush_pushes()
        self.began.clear()


class Run:
    """It outlives its nodes, so that the page keeps its picture and plots when a run ends."""

    def __init__(self, link: ViewerNode, robot: Robot) -> None:
        self.link, self.robot = link, robot
        self.sim = Mirror(link.calls, SIM, described=lambda _: False)
        self.controllers: dict[str, Mirror] = {}
        self.shown: Mirror | None = None  # the controller whose gains are on the page
        self.present: set[str] = set()  # the nodes that are running
        self.machine: Machine | None = None
        self.fault = ""  # why there is no machine
        self._targets_are_read = False
        self.nudges = Nudges(link)
        self.held: dict[str, float] = {}  # the targets that this page has set

    def survey(self) -> None:
        """Find the nodes, and build the machine once the simulator has told its settings."""
        arrived = (nodes := self.link.run_nodes()) - self.present
        self.present = nodes
        self._targets_are_read = self._targets_are_read or self.link.targets_are_read()
        for node in sorted(arrived - {SIM}):
            self.controllers[node] = Mirror(self.link.calls, node, described=_is_bare)
            self.link.read_references(node)
            self.held = {}
        if self.sim.values and not (self.machine or self.fault):
            try:
                self.machine = build_machine(self._machine_settings(), self.robot)
            except InputError as error:  # robot_description is not this simulator's
                self.fault = str(error)
                return
            self.link.read_commands(self.machine)

    def poll(self, now: float) -> None:
        for mirror in (self.sim, *self.controllers.values()):
            if mirror.node in self.present:
                in_view = mirror is self.sim or mirror is self.shown
                mirror.poll(now, READ_INTERVAL if in_view else RARE_INTERVAL)

    def controller_of(self, joint: str) -> Mirror | None:
        """The built-in controller that aims this joint, once it has answered."""
        place = place_in_row(joint)
        nodes = [f"clock{place[0]}_controller", CONTROLLER] if place else [CONTROLLER]
        mirrors = (self.controllers[node] for node in nodes if node in self.controllers)
        return next((mirror for mirror in mirrors if mirror.values), None)

    def setting(self, key: str) -> Any:
        """The value of a parameter in whichever node has it, or None. It is then kept fresh."""
        for mirror in (self.sim, *self.controllers.values()):
            if key in mirror.values:
                mirror.watched.add(key)
                return mirror.values[key]
        return None

    def info(self, joint: str) -> JointInfo:
        """A joint of the machine, with its limit now and what its controller tracks."""
        assert self.machine
        info = self.machine.joints[self.machine.names.index(joint)]
        tracks_speed = self.setting(f"{joint}.track") == "velocity"
        return info._replace(input_limit=input_limit(self.setting, info), tracks_speed=tracks_speed)

    def aimed(self, joints: Iterable[str]) -> dict[str, float]:
        """The targets of those of these joints that a motor moves toward one."""
        references = self.link.references
        return {
            joint: references[joint]
            for joint in joints
            if joint in references
            and is_driven(self.robot, self.setting, joint)
            and not self._aims_elsewhere(joint)
        }

    def _aims_elsewhere(self, joint: str) -> bool:
        """True for a user's node that reads no target, unless a reference was chosen for it."""
        return (
            self.setting("controller") == "none"
            and not self._targets_are_read
            and self.setting(f"{joint}.reference") == "time"
        )

    def _machine_settings(self) -> Settings:
        """The URDF does not say what this run has locked, added or overridden."""
        settings, values = Settings(owned_by(MACHINE)), self.sim.values
        given = {name: values[name] for name in settings.declared if name in values}
        # A bare value need not mean the same on each joint: a payload goes at an arm's end only.
        for name in [name for name, value in given.items() if value == MIXED]:
            for joint in self.robot.joints.values():
                key = f"{joint.name}.{name}"
                if key in values and not (joint.mimic and name == "locked"):
                    given[key] = values[key]
        return settings.updated(given)


def _is_bare(name: str) -> bool:
    return "." not in name.removeprefix("gains.")
