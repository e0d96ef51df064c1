"""Builds the machine that a run uses: coordinates from a URDF, under the settings."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from clock_core.errors import InputError
from clock_core.machine.bodies import Body, Vector, assemble
from clock_core.machine.gains import tune_servos
from clock_core.machine.graphs import connected
from clock_core.machine.joint_info import JointInfo
from clock_core.machine.joints import build_joint, carried, payload_of
from clock_core.machine.machine import Coordinate, Machine
from clock_core.maths.drive import DRIVE_KINDS, INTERFACES, build_drive, drive_notices
from clock_core.maths.mechanics import Joint, hooke, largest_gravity_torque
from clock_core.model.robot import Robot
from clock_core.model.urdf import load_robot
from clock_core.settings.values import Settings

MAX_COUPLED_JOINTS = 50  # in one mechanism
LEAST_INERTIA = 1e-12  # kg·m²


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
        machine.notices.append(
            f"locked, since they move no mass: {', '.join(c.name for c in massless)}; "
            "an <inertial> or a rotor_inertia frees one"
        )
    for coordinate in machine.coordinates:
        _check_inertia(machine, coordinate)
        name, effort = coordinate.name, robot.joints[coordinate.name].effort
        machine.notices.extend(drive_notices(coordinate.drive, name, effort, movable[name]))
    machine.notices.extend(_limit_notices(machine))
    machine.notices.extend(tune_servos(machine, settings))
    return machine


def _locks(
    settings: Settings, robot: Robot, movable: Mapping[str, Mapping[str, Any]]
) -> Iterator[tuple[str, float]]:
    """The joints that the settings hold, or whose limits leave them no range."""
    for name, values in movable.items():
        joint = robot.joints[name]
        if joint.mimic and settings["locked"] != "free":
            continue  # a bare `locked` leaves mimic joints to their leaders
        if values["locked"] != "free":
            yield name, values["locked"]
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
            groups[body.gearing.leader].append(body)

    mechanisms, members = _mechanisms(groups), list(groups.values())
    coupled: set[Body] = set()
    for mechanism in mechanisms:
        moved = [body for i in mechanism for body in members[i]]
        if any(body.in_series for body in moved):
            _check_size(moved)
            coupled.update(moved)

    gravity = _gravity(settings["mount"], settings["gravity"])
    payloads = {body: payload_of(body, settings, body in coupled) for body in bodies}
    totals = carried({body: payloads[body].on(body) for body in bodies if body in coupled})
    joints = {
        body: build_joint(
            slot, body, settings.of(body.joint.name), gravity, totals.get(body, payloads[body])
        )
        for slot, body in enumerate(bodies)
    }
    notices = list(robot.notices)
    coordinates = [
        _coordinate({body: joints[body] for body in group}, settings, group[0] in coupled, notices)
        for group in members
    ]
    infos = {}
    for coordinate, group in zip(coordinates, members, strict=True):
        infos[group[0]] = leader = coordinate.info
        for body in group[1:]:
            infos[body] = JointInfo(body.joint.name, body.slides, tracks_speed=leader.tracks_speed)
    return Machine(
        robot,
        [body.joint.name for body in bodies],
        [infos[body] for body in bodies],
        coordinates,
        assembly.locked,
        round(settings["period"] * 1e9),
        mechanisms,
        bodies,
        list(payloads.values()),
        gravity,
        notices,
    )


def _mechanisms(groups: Mapping[str, list[Body]]) -> list[list[int]]:
    """The coordinates' indices, grouped so that a body and its parent are in one mechanism."""
    place = {name: i for i, name in enumerate(groups)}
    carried_bodies = ((i, body) for i, bodies in enumerate(groups.values()) for body in bodies)
    links = [(i, place[body.parent.gearing.leader]) for i, body in carried_bodies if body.parent]
    return connected(len(groups), links)


def _check_size(bodies: list[Body]) -> None:
    if len(bodies) > MAX_COUPLED_JOINTS:
        raise InputError(
            f"{len(bodies)} joints are coupled to {bodies[0].joint.name!r}, over the limit of "
            f"{MAX_COUPLED_JOINTS}; hold some, as with {bodies[-1].gearing.leader}.locked:=0"
        )


def _gravity(mount: str | float, strength: float) -> Vector:
    tilt = math.radians(0.0 if mount == "table" else 90.0 if mount == "wall" else float(mount))
    return (0.0, -strength * math.sin(tilt), -strength * math.cos(tilt))


def _coordinate(
    joints: Mapping[Body, Joint], settings: Settings, coupled: bool, notices: list[str]
) -> Coordinate:
    body = next(iter(joints))
    leader = body.joint
    drive = build_drive(leader.name, leader.effort, settings.of(leader.name))
    joints[body].inertia += drive.rotor_inertia
    lower, upper = _stops(joints, notices)
    home = min(max(leader.initial_position or 0.0, lower), upper)
    # The reference is for the joint behind a Hooke's joint, or else for the motor's own.
    follower = min(joints, key=lambda each: joints[each].cos_bend).joint.name
    tracks_speed = settings.of(follower).get("track") == "velocity"
    kind, interface = DRIVE_KINDS[drive.kind], INTERFACES[drive.interface]
    info = JointInfo(leader.name, body.slides, kind, drive.input_limit, tracks_speed, interface)
    moved = list(joints.values())
    return Coordinate(info, moved, drive, leader.velocity, lower, upper, home, coupled)


def _stops(joints: Mapping[Body, Joint], notices: list[str]) -> tuple[float, float]:
    """The range of a coordinate within which all its joints keep their limits."""
    lower, upper = -math.inf, math.inf
    for body, joint in joints.items():
        if math.isfinite(body.joint.upper):
            stops = [hooke(1 / joint.cos_bend, x)[0] for x in (body.joint.lower, body.joint.upper)]
            low, high = sorted((stop - joint.offset) / joint.ratio for stop in stops)
            if max(lower, low) < min(upper, high):
                lower, upper = max(lower, low), min(upper, high)
            else:  # grippers often give a mirrored finger the limits of the first
                notices.append(
                    f"the limits of {body.joint.name} would leave {body.gearing.leader} no room to "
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
        inertias[0] -= coordinate.drive.rotor_inertia if coordinate.drive.backlash else 0.0
        lacking = min(inertias) < 0 or sum(inertias) < LEAST_INERTIA
    if lacking and not any(link.mass for link in machine.robot.links.values()):
        raise InputError(
            f"no link has an <inertial> with any mass{machine.robot.hint}; a rotor_inertia lets "
            "the model run without, as in rotor_inertia:=0.1"
        )
    if lacking:
        raise InputError(
            f"joint {coordinate.name!r} has no inertia about its axis; "
            f"check the <inertial> of link {machine.robot.joints[coordinate.name].child!r}"
            f"{machine.robot.hint}"
        )


def _limit_notices(machine: Machine) -> list[str]:
    """Where a limit is missing, passed, or too low for the load."""
    notices, lacking = [], []
    for name, position in machine.locked.items():
        joint = machine.robot.joints[name]
        if not joint.lower <= position <= joint.upper:
            notices.append(
                f"{name} is locked at {position:g}, outside its range of "
                f"{joint.lower:g} to {joint.upper:g}"
            )
    for coordinate in machine.coordinates:
        info = coordinate.info
        limits = [info.input_name] if info.input_limit == math.inf else []
        if machine.robot.joints[info.name].type != "continuous" and coordinate.upper == math.inf:
            limits.append("travel" if info.slides else "angle")
        if limits:
            lacking.append(f"{info.name} ({' and '.join(limits)})")
        notices += _weak_motor(coordinate)
    if lacking:
        notices.append(f"no limits are set, so these are unlimited: {', '.join(lacking)}")
    return notices


def _weak_motor(coordinate: Coordinate) -> list[str]:
    """A notice if gravity can overcome the motor. A coupled joint's load depends on the pose."""
    load, limit = largest_gravity_torque(coordinate.joints), coordinate.drive.stall_torque
    if coordinate.coupled or not 0 < limit < load:
        return []
    unit = coordinate.info.effort_unit
    held = f"{limit:g} {unit} holds {math.degrees(math.asin(limit / load)):.1f}° from rest"
    return [
        f"the motor of {coordinate.name} cannot hold its load: gravity needs up to "
        f"{load:.4g} {unit}, and {f'it has {limit:g} {unit}' if coordinate.info.slides else held}"
    ]
