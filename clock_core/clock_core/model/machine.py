"""The machine that a run uses: coordinates from a URDF, and the settings that override it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from clock_core.errors import InputError
from clock_core.maths.mechanics import Joint, hooke, largest_gravity_torque
from clock_core.model.bodies import Body, Mass, Vector, assemble
from clock_core.model.joints import Payload, build_joint, carried, loaded, payload_of
from clock_core.model.motors import Motor, build_motor
from clock_core.model.motors import motor_limit as motor_limit
from clock_core.model.robot import Robot
from clock_core.model.settings import MAX_CLOCKS as MAX_CLOCKS
from clock_core.model.settings import SETTINGS as SETTINGS
from clock_core.model.urdf import load_robot
from clock_core.settings.values import Settings

MAX_COUPLED_JOINTS = 50  # in one mechanism
LEAST_INERTIA = 1e-12  # kg·m²


class Coordinate(NamedTuple):
    """One degree of freedom: the joint that has its name, and those that mimic it."""

    name: str
    joints: list[Joint]  # if coupled, with the inertia and weight that they carry at zero
    effort_limit: float  # N·m, and 0 if undriven; on a voltage drive, the stall torque
    speed_limit: float
    lower: float  # the hard stops of all its joints, as positions of the coordinate
    upper: float
    motor: Motor = Motor()
    home: float = 0.0  # where the model starts: its initial value or zero, within the stops
    slides: bool = False  # it is prismatic
    coupled: bool = False  # its mechanism has joints in series, so `loads` is only a rough guide

    @property
    def command_limit(self) -> float:
        return self.motor.supply_voltage if self.motor.voltage_drive else self.effort_limit

    @property
    def position_unit(self) -> str:
        return "m" if self.slides else "rad"

    @property
    def effort_unit(self) -> str:
        return "N" if self.slides else "N·m"

    @property
    def command_unit(self) -> str:
        return "V" if self.motor.voltage_drive else self.effort_unit


@dataclass
class Machine:
    robot: Robot
    names: list[str]  # of the joints that move, in the file's order; a joint's slot is its index
    coordinates: list[Coordinate]
    locked: dict[str, float]
    period_ns: int
    mechanisms: list[list[int]]  # the coordinates, in groups that do not act on each other
    bodies: list[Body]  # by slot
    payloads: list[Payload]  # by slot
    gravity: Vector
    changes: list[str] = field(default_factory=list)  # where it departs from what was asked

    def loaded(self, slot: int) -> Mass:
        """The mass properties of a joint's body with its payload."""
        return loaded(self.bodies[slot], self.payloads[slot])

    def notices(self) -> list[str]:
        """What a user should know about this machine before trusting a run."""
        notices, lacking = [*self.robot.notices, *self.changes], []
        for name, position in self.locked.items():
            joint = self.robot.joints[name]
            if not joint.lower <= position <= joint.upper:
                notices.append(
                    f"{name} is locked at {position:g}, outside its range of "
                    f"{joint.lower:g} to {joint.upper:g}"
                )
        for coordinate in self.coordinates:
            limits = []
            if coordinate.command_limit == math.inf:
                effort = "force" if coordinate.slides else "torque"
                limits.append("voltage" if coordinate.motor.voltage_drive else effort)
            if self.robot.joints[coordinate.name].type != "continuous" and (
                coordinate.upper == math.inf
            ):
                limits.append("travel" if coordinate.slides else "angle")
            if limits:
                lacking.append(f"{coordinate.name} ({' and '.join(limits)})")
            notices += _weak_motor(coordinate)
        if lacking:
            notices.append(f"no limits are set, so these are unlimited: {', '.join(lacking)}")
        return notices


def build_machine(settings: Settings, robot: Robot | None = None) -> Machine:
    """`robot` is the model if it has been read already; its file may have changed since."""
    robot = robot or load_robot(settings["model"], settings["count"], settings.xacro_arguments())
    movable = {name: settings.of(name) for name, j in robot.joints.items() if j.type != "fixed"}
    settings.check_joints(movable)
    locks = tuple(_locks(settings, robot, movable))
    machine = _build(settings, robot, locks)

    # Models often leave a finger or a sensor's mount without mass, and it cannot then be moved.
    massless = [c for c in machine.coordinates if c.coupled and _is_massless(machine, c)]
    if 0 < len(massless) < len(machine.coordinates):
        machine = _build(settings, robot, (*locks, *((c.name, c.home) for c in massless)))
        machine.changes.append(
            f"locked, since they move no mass: {', '.join(c.name for c in massless)}; "
            "an <inertial> or a rotor_inertia frees one"
        )
    for coordinate in machine.coordinates:
        _check_inertia(machine, coordinate)
        own, joint = movable[coordinate.name], robot.joints[coordinate.name]
        if coordinate.motor.voltage_drive and motor_limit(joint, own) != joint.effort:
            machine.changes.append(
                f"{joint.name} has a voltage drive, so supply_voltage limits it, not motor_torque"
            )
    return machine


def flatten(coordinates: list[Coordinate]) -> tuple[list[Joint], list[tuple[int, int]]]:
    """All joints in one list, as compiled code needs them, and each coordinate's slice of it."""
    joints: list[Joint] = []
    spans = []
    for coordinate in coordinates:
        spans.append((len(joints), len(joints) + len(coordinate.joints)))
        joints += coordinate.joints
    return joints, spans


def _locks(
    settings: Settings, robot: Robot, movable: Mapping[str, Mapping[str, Any]]
) -> Iterator[tuple[str, float]]:
    """The joints that the settings hold, or whose limits leave them no range."""
    for name, own in movable.items():
        joint = robot.joints[name]
        if joint.mimic and settings["locked"] != "free":
            continue  # a bare `locked` leaves mimic joints to their leaders
        if own["locked"] != "free":
            yield name, own["locked"]
        elif joint.lower == joint.upper and not joint.mimic:
            yield name, joint.lower


def _build(settings: Settings, robot: Robot, locks: tuple[tuple[str, float], ...]) -> Machine:
    assembly = assemble(robot, locks)
    bodies = assembly.bodies
    if not bodies:
        raise InputError(
            f"model {settings['model']!r} has no joint that is free to move{robot.hint}"
        )
    groups = {body.joint.name: [body] for body in bodies if not body.joint.mimic}
    for body in bodies:
        if body.joint.mimic:
            groups[body.drive.leader].append(body)

    mechanisms, members = _mechanisms(groups), list(groups.values())
    coupled: set[Body] = set()
    for mechanism in mechanisms:
        moved = [body for i in mechanism for body in members[i]]
        if any(body.in_series for body in moved):
            _check_size(moved)
            coupled.update(moved)

    gravity = _gravity(settings["mount"], settings["gravity"])
    payloads = {body: payload_of(body, settings, body in coupled) for body in bodies}
    totals = carried({body: loaded(body, payloads[body]) for body in bodies if body in coupled})
    joints = {
        body: build_joint(
            slot, body, settings.of(body.joint.name), gravity, totals.get(body, payloads[body])
        )
        for slot, body in enumerate(bodies)
    }
    changes: list[str] = []
    coordinates = [
        _coordinate(
            {body: joints[body] for body in group}, settings.of(name), group[0] in coupled, changes
        )
        for name, group in groups.items()
    ]
    return Machine(
        robot,
        [body.joint.name for body in bodies],
        coordinates,
        assembly.locked,
        round(settings["period"] * 1e9),
        mechanisms,
        bodies,
        list(payloads.values()),
        gravity,
        changes,
    )


def _mechanisms(groups: Mapping[str, list[Body]]) -> list[list[int]]:
    """The coordinates' indices, grouped so that a body and its parent are in one mechanism."""
    found = {name: [i] for i, name in enumerate(groups)}
    names = list(groups)
    for name, bodies in groups.items():
        for body in bodies:
            kept, merged = found[body.parent.drive.leader if body.parent else name], found[name]
            if kept is not merged:
                kept, merged = sorted((kept, merged), key=len, reverse=True)
                kept += merged
                found.update((names[i], kept) for i in merged)
    return [sorted(group) for group in {id(group): group for group in found.values()}.values()]


def _check_size(bodies: list[Body]) -> None:
    if len(bodies) > MAX_COUPLED_JOINTS:
        raise InputError(
            f"{len(bodies)} joints are coupled to {bodies[0].joint.name!r}, over the limit of "
            f"{MAX_COUPLED_JOINTS}; hold some, as with {bodies[-1].drive.leader}.locked:=0"
        )


def _gravity(mount: str | float, strength: float) -> Vector:
    tilt = math.radians(0.0 if mount == "table" else 90.0 if mount == "wall" else float(mount))
    return (0.0, -strength * math.sin(tilt), -strength * math.cos(tilt))


def _coordinate(
    joints: Mapping[Body, Joint], own: Mapping[str, Any], coupled: bool, changes: list[str]
) -> Coordinate:
    body = next(iter(joints))
    leader, motor = body.joint, build_motor(body.joint, own)
    joints[body].inertia += motor.inertia
    lower, upper = _stops(joints, changes)
    limit = motor_limit(leader, own)
    if motor.voltage_drive:
        limit = motor.torque_per_amp * motor.supply_voltage / motor.resistance
    home = min(max(leader.initial_position or 0.0, lower), upper)
    return Coordinate(
        leader.name,
        list(joints.values()),
        limit,
        leader.velocity,
        lower,
        upper,
        motor,
        home,
        body.slides,
        coupled,
    )


def _stops(joints: Mapping[Body, Joint], changes: list[str]) -> tuple[float, float]:
    """The range of a coordinate within which all its joints keep their limits."""
    lower, upper = -math.inf, math.inf
    for body, joint in joints.items():
        if math.isfinite(body.joint.upper):
            stops = [hooke(1 / joint.cos_bend, x)[0] for x in (body.joint.lower, body.joint.upper)]
            low, high = sorted((stop - joint.offset) / joint.ratio for stop in stops)
            if max(lower, low) < min(upper, high):
                lower, upper = max(lower, low), min(upper, high)
            else:  # grippers often give a mirrored finger the limits of the first
                changes.append(
                    f"the limits of {body.joint.name} would leave {body.drive.leader} no room to "
                    "move, so they are ignored"
                )
    return lower, upper


def _is_massless(machine: Machine, coordinate: Coordinate) -> bool:
    if sum(joint.inertia for joint in coordinate.joints) >= LEAST_INERTIA:
        return False
    moved = [machine.bodies[joint.slot] for joint in coordinate.joints]
    for body in moved:
        moved += body.children
    return not any(body.mass for body in moved) or not any(body.children for body in moved)


def _check_inertia(machine: Machine, coordinate: Coordinate) -> None:
    inertias = [joint.inertia for joint in coordinate.joints]
    if coordinate.coupled:  # what it carries may lie on its axis only at zero
        lacking = _is_massless(machine, coordinate)
    else:
        inertias[0] -= coordinate.motor.inertia if coordinate.motor.backlash else 0.0
        lacking = min(inertias) < 0 or sum(inertias) < LEAST_INERTIA
    if lacking:
        raise InputError(
            f"joint {coordinate.name!r} has no inertia about its axis; "
            f"check the <inertial> of link {machine.robot.joints[coordinate.name].child!r}"
            f"{machine.robot.hint}"
        )


def _weak_motor(coordinate: Coordinate) -> list[str]:
    """A notice if gravity can overcome the motor. A coupled joint's load depends on the pose."""
    load, limit = largest_gravity_torque(coordinate.joints), coordinate.effort_limit
    if coordinate.coupled or not 0 < limit < load:
        return []
    unit = coordinate.effort_unit
    held = f"{limit:g} {unit} holds {math.degrees(math.asin(limit / load)):.1f}° from rest"
    return [
        f"the motor of {coordinate.name} cannot hold its load: gravity needs up to "
        f"{load:.4g} {unit}, and {f'it has {limit:g} {unit}' if coordinate.slides else held}"
    ]
