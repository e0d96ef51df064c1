"""Props: parts of the picture that come from a run's settings, which a URDF cannot hold.

They are a cam, a Hooke's joint, payloads, the mount and the numbers of a row. RViz gets them as
markers, and the browser view draws the same ones. None has any mass.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from clock_bringup.drawing.readouts import Lookup, number
from clock_control.references.signals import lift
from clock_core.machine.machine import Machine
from clock_core.model.framing import BEZEL_RADIUS, rough_framing
from clock_core.model.robot import Pose, Robot, link_poses, rotation_about
from clock_core.model.row import place_in_row
from clock_core.model.visuals import IDENTITY, Colour, Visual, polar, ring
from clock_core.settings.kinds import seconds_of_day

X, Y, Z = np.eye(3)
BRASS, STEEL, DARK = (0.85, 0.65, 0.15, 1.0), (0.5, 0.53, 0.58, 1.0), (0.2, 0.21, 0.24, 1.0)
BLUE, RED = (0.1, 0.3, 0.9, 1.0), (0.9, 0.0, 0.08, 1.0)
BRICK, WHITE = (0.3, 0.34, 0.42, 1.0), (1.0, 1.0, 1.0, 1.0)  # RViz's white text shows on it
STEEL_DENSITY = 7850.0  # kg/m³; a payload is drawn as a steel ball of its mass
CAM_CENTRE = np.array([0.0, -0.24, 0.085])  # on the dial, beneath the hands [m]
CAM_RADIUS, CAM_LIFT, CAM_THICKNESS = 0.07, 0.045, 0.012  # m
HOOKE_CENTRE, YOKE_RADIUS = np.array([0.0, 0.0, 0.34]), 0.09  # in front of the hands [m]

Placement = Callable[[Mapping[str, float], float], Pose]  # from the joints' positions and the time


class Prop(NamedTuple):
    visuals: list[Visual]  # all on one link
    motion: Placement | None = None  # moves them within that link's frame
    framed: bool = True  # a camera should take all of it in

    @property
    def link(self) -> str:
        return self.visuals[0].link


class Cam(NamedTuple):
    """The settings of the cam reference, in seconds."""

    start_time: float
    tick: float
    rise: float
    back: float

    def phase(self, time: float) -> float:
        """How long ago the last rise began. It ends on the tick."""
        return (self.start_time + time + self.rise) % self.tick

    def radius(self, phase: float) -> float:
        return CAM_RADIUS + CAM_LIFT * lift(phase, self.rise, self.back)[0]


class Staging(NamedTuple):
    """All that the props depend on, so that they need remaking only when it changes."""

    down: tuple[float, ...]  # gravity in the root's frame
    cam: Cam | None
    bends: dict[str, float]  # the Hooke's joints, by the joint that each drives
    payloads: dict[str, tuple[float, ...]]  # mass, then position, by link


def read_staging(machine: Machine, setting: Lookup) -> Staging:
    robot, cam, bends, payloads = machine.robot, None, {}, {}
    for name in (name for name in machine.names if robot.joints[name].parent == "bezel"):
        if bend := number(setting, f"{name}.bend", 0.0):
            bends[name] = bend
        if setting(f"{name}.reference") == "cam":
            times = (setting(f"{name}.{key}") for key in ("tick", "cam_rise", "cam_return"))
            cam = Cam(seconds_of_day(setting("start_time")), *times)
    for body, payload in zip(machine.bodies, machine.payloads, strict=True):
        if payload.mass:
            rotation = link_poses(robot, machine.locked)[body.joint.child].rotation
            position = rotation.T @ payload.position(body)
            payloads[body.joint.child] = (payload.mass, *position.tolist())
    return Staging(machine.gravity, cam, bends, payloads)


def make_props(robot: Robot, staging: Staging) -> list[Prop]:
    props = [*_mount(robot, np.array(staging.down)), *_numbers(robot)]
    if staging.cam:
        props += _cam(staging.cam)
    for joint, bend in staging.bends.items():
        props += _hooke(robot, joint, bend)
    for link, (mass, *position) in staging.payloads.items():
        across = (6 * mass / (math.pi * STEEL_DENSITY)) ** (1 / 3)
        props.append(Prop([Visual(link, _at(*position), "sphere", (across,) * 3, DARK)]))
    return props


def _at(*position: float) -> Pose:
    return Pose(np.eye(3), np.array(position))


def _box(size: tuple[float, ...], colour: Colour, *position: float) -> Visual:
    return Visual("bezel", _at(*position), "box", size, colour)


def _rod(link: str, start: np.ndarray, end: np.ndarray, across: float, colour: Colour) -> Visual:
    length = float(np.linalg.norm(end - start))
    along = (end - start) / length
    side = np.cross(along, np.eye(3)[np.argmin(np.abs(along))])
    side /= np.linalg.norm(side)
    pose = Pose(np.column_stack([side, np.cross(along, side), along]), (start + end) / 2)
    return Visual(link, pose, "cylinder", (across, across, length), colour)


def _numbers(robot: Robot) -> Iterator[Prop]:
    for link in robot.links:
        if (place := place_in_row(link)) and place[1] == "bezel":
            corner = _at(-0.9 * BEZEL_RADIUS, 0.95 * BEZEL_RADIUS, 0.1)
            yield Prop([Visual(link, corner, "text", (0.2,) * 3, WHITE, str(place[0]))])


def _mount(robot: Robot, gravity: np.ndarray) -> Iterator[Prop]:
    """A plumb line wherever gravity is not along −z, and bricks behind a dial that hangs."""
    if not gravity[:2].any():
        return
    down, box = gravity / np.linalg.norm(gravity), rough_framing(robot)
    size = float(max(box.size[1:]))
    top = box.centre + (box.size[0] / 2 + 0.08 * size) * X - 0.3 * size * down
    bob = top + 0.6 * size * down
    yield Prop(
        [
            Visual(robot.root, _at(*top), "sphere", (0.02 * size,) * 3, BRASS),
            _rod(robot.root, top, bob, 0.005 * size, BRASS),
            _rod(robot.root, bob, bob + 0.06 * size * down, 0.035 * size, BRASS),
        ]
    )
    if "bezel" in robot.links and abs(down[2]) < 1e-9:
        faces = []
        for course in range(-7, 7):
            for place in range(-4, 4 - course % 2):
                x, y = 0.24 * (place + course % 2 / 2), 0.12 * course
                a, b, c, d = (
                    (x + u, y + v, 0.0) for u, v in ((0, 0), (0.23, 0), (0.23, 0.11), (0, 0.11))
                )
                faces += [(a, b, c), (a, c, d)]
        bricks = Visual(
            "bezel", _at(0, 0, -0.001), "triangles", (1.0,) * 3, BRICK, "", np.array(faces)
        )
        mortar = _box((1.94, 1.7, 0.05), DARK, 0.0, 0.0, -0.03)
        yield Prop([bricks, mortar], framed=False)


def _cam(cam: Cam) -> Iterator[Prop]:
    """The cam, which turns once per tick, and a follower that rides on top of it."""
    end = cam.rise + cam.back
    phases = np.unique(
        [
            *np.linspace(0, cam.rise, 12, endpoint=False),
            *np.linspace(cam.rise, end, 20, endpoint=False),
            *np.linspace(0, cam.tick, 36, endpoint=False),
        ]
    )
    angles = [math.pi / 2 + math.tau * phase / cam.tick for phase in phases]
    edge = [polar(cam.radius(phase), angle) for phase, angle in zip(phases, angles, strict=True)]
    plate = np.array(list(ring([polar(0.008, angle) for angle in angles], edge, 0, CAM_THICKNESS)))

    def turn(_: Mapping[str, float], time: float) -> Pose:
        return Pose(rotation_about(-Z, math.tau * cam.phase(time) / cam.tick), CAM_CENTRE)

    def ride(_: Mapping[str, float], time: float) -> Pose:
        return _at(*(CAM_CENTRE + cam.radius(cam.phase(time)) * Y))

    middle = CAM_THICKNESS / 2
    arbor = _rod("bezel", -0.005 * Z, (CAM_THICKNESS + 0.002) * Z, 0.02, DARK)
    yield Prop([Visual("bezel", IDENTITY, "triangles", (1.0,) * 3, BRASS, "", plate), arbor], turn)
    tip = _box((0.004, 0.03, 0.008), DARK, 0.0, 0.015, middle)
    yield Prop([tip, _box((0.014, 0.08, 0.008), DARK, 0.0, 0.07, middle)], ride)
    guide = CAM_CENTRE + (CAM_RADIUS + CAM_LIFT + 0.045) * Y + middle * Z
    yield Prop([_box((0.04, 0.02, 0.014), STEEL, *guide)])


def _hooke(robot: Robot, joint: str, bend: float) -> Iterator[Prop]:
    """Two yokes and the cross between them. The input's pins lie in the bend's plane at zero."""
    mimic, hand = robot.joints[joint].mimic, robot.joints[joint].child
    assert mimic  # only a mimic joint can have a bend
    tilt = rotation_about(Y, bend)

    def input_pose(positions: Mapping[str, float], _: float) -> Pose:
        angle = mimic.ratio * positions.get(mimic.leader, 0.0) + mimic.offset
        return Pose(tilt @ rotation_about(-Z, angle), HOOKE_CENTRE)

    def cross_pose(positions: Mapping[str, float], time: float) -> Pose:
        """One arm is in the input's yoke, and the other in the hand's."""
        first = input_pose(positions, time).rotation @ X
        normal = np.cross(first, rotation_about(-Z, positions.get(joint, 0.0)) @ Y)
        normal /= np.linalg.norm(normal)
        return Pose(np.column_stack([first, np.cross(normal, first), normal]), HOOKE_CENTRE)

    def yoke(
        link: str, centre: np.ndarray, pins: np.ndarray, shaft: np.ndarray, colour: Colour
    ) -> list[Visual]:
        back = 1.2 * YOKE_RADIUS * shaft / np.linalg.norm(shaft)
        ends = [centre + side * YOKE_RADIUS * pins for side in (-1, 1)]
        rods = [(end - 0.15 * back, end + 1.1 * back) for end in ends]
        rods += [(ends[0] + back, ends[1] + back), (centre + back, centre + shaft)]
        return [_rod(link, start, end, 0.024, colour) for start, end in rods]

    arms = [
        _rod("bezel", -1.25 * YOKE_RADIUS * a, 1.25 * YOKE_RADIUS * a, 0.016, BRASS) for a in (X, Y)
    ]
    motor = _rod(
        "bezel", HOOKE_CENTRE + tilt @ (0.36 * Z), HOOKE_CENTRE + tilt @ (0.46 * Z), 0.08, STEEL
    )
    yield Prop(yoke(hand, HOOKE_CENTRE, Y, -0.2 * Z, RED))
    yield Prop(yoke("bezel", np.zeros(3), X, 0.36 * Z, BLUE), input_pose)
    yield Prop(arms, cross_pose)
    yield Prop([motor])
