"""The machine that a run uses: axes derived from a URDF, plus the settings that override it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from clock_core.errors import InputError
from clock_core.maths.mechanics import Joint, hooke, largest_gravity_torque
from clock_core.model.bodies import Body, Vector, add_scaled, assemble, cross, dot
from clock_core.model.urdf import Robot, UrdfJoint, load_robot
from clock_core.settings.kinds import (
    NOT_NEGATIVE,
    TEXT,
    TORQUE_LIMIT,
    angle,
    integer,
    number,
    word_or,
)
from clock_core.settings.values import Setting, Settings, each_joint, given_or

MAX_CLOCKS = 2000

# fmt: off
SETTINGS = [
    Setting("model", "clock", "", TEXT, "A bundled model, or the path of a URDF or xacro."),
    Setting("count", 5, "", integer(1, MAX_CLOCKS), "Clocks in the row model."),
    Setting("period", 0.02, "s", number(1e-5, 10), "Time between states."),
    Setting("mount", "table", "°", word_or(number(-180, 180), "table", "wall"),
            "table (gravity along −z), wall (along −y), or a tilt from table toward wall."),
    Setting("gravity", 9.81, "m/s²", number(0, 1000), "Strength of gravity; the Moon has 1.62."),
    *each_joint(
        Setting("motor_torque", None, "N·m", TORQUE_LIMIT,
                "The motor's limit; auto is the URDF's effort, and 0 leaves the joint undriven. "
                "If you raise it live, raise max_effort too."),
        live=True,
    ),
    *each_joint(
        Setting("locked", "free", "rad", word_or(angle(), "free"),
                "Holds the joint at this angle, folding what it carries into its parent."),
        Setting("payload_mass", 0.0, "kg", NOT_NEGATIVE, "A point mass that the joint carries."),
        Setting("payload_radius", None, "m", number(-1e3, 1e3),
                "The payload's distance from the axis; auto is the farthest frame carried."),
        Setting("inertia", None, "kg·m²", number(1e-12),
                "Inertia about the axis, before any payload; auto is the URDF's."),
        Setting("gravity_torque", None, "N·m", NOT_NEGATIVE,
                "The largest gravity torque; auto follows from model, mount and payload."),
        Setting("rest_angle", None, "rad", angle(),
                "Where gravity leaves the joint hanging; auto as for gravity_torque."),
        Setting("damping", None, "N·m·s", NOT_NEGATIVE, "Viscous friction; auto is the URDF's."),
        Setting("friction", None, "N·m", NOT_NEGATIVE,
                "Coulomb friction, with true sticking; auto is the URDF's."),
        Setting("breakaway", 0.0, "N·m", NOT_NEGATIVE,
                "Torque that frees a stuck joint, where that is more than friction."),
        Setting("makkar_r1", 0.0, "N·m", NOT_NEGATIVE, "Smooth friction: the Stribeck peak."),
        Setting("makkar_r2", 150.0, "s/rad", number(0, 1e5), "How sharply that peak rises."),
        Setting("makkar_r3", 50.0, "s/rad", number(0, 1e5), "How sharply it fades; at most r2."),
        Setting("makkar_r4", 0.0, "N·m", NOT_NEGATIVE, "Smooth friction: the Coulomb term."),
        Setting("makkar_r5", 100.0, "s/rad", number(0, 1e5), "How sharply that term rises."),
        Setting("makkar_r6", 0.0, "N·m·s", NOT_NEGATIVE, "Smooth friction: the viscous term."),
        Setting("load_friction", 0.0, "", number(0, 100),
                "Growth of makkar_r4 per N·m of gravity's moment on the bearing."),
        Setting("stiffness", 0.0, "N·m/rad", NOT_NEGATIVE, "A spring that pulls toward zero."),
        Setting("bend", 0.0, "rad", angle(0, 1.4),
                "Bend of a Hooke's joint in the drive of a mimic joint."),
    ),
]
# fmt: on
_VERBATIM = ("stiffness", "breakaway", "load_friction", *(f"makkar_r{i}" for i in range(1, 7)))


class Coordinate(NamedTuple):
    """One axis. It has the name of the joint with the motor."""

    name: str
    joints: list[Joint]
    effort_limit: float
    speed_limit: float
    lower: float  # the hard stops of all its joints, as angles of the axis
    upper: float


@dataclass
class Machine:
    robot: Robot
    names: list[str]  # of the joints that move, in the file's order
    coordinates: list[Coordinate]
    locked: dict[str, float]
    period_ns: int

    def notices(self) -> list[str]:
        """What a user should know about this machine before trusting a run."""
        notices = []
        lacking = []
        for drive in self.coordinates:
            endless = self.robot.joints[drive.name].type == "revolute" and drive.upper == math.inf
            limits = ["torque"] * (drive.effort_limit == math.inf) + ["angle"] * endless
            if limits:
                lacking.append(f"{drive.name} ({' and '.join(limits)})")
            load = largest_gravity_torque(drive.joints)
            if 0 < drive.effort_limit < load:
                held = math.degrees(math.asin(drive.effort_limit / load))
                notices.append(
                    f"the motor of {drive.name} cannot hold its load: gravity needs up to "
                    f"{load:.4g} N·m, and {drive.effort_limit:g} N·m holds {held:.1f}° from rest"
                )
        if lacking:
            notices.append(f"no limits are set, so these are unlimited: {', '.join(lacking)}")
        return notices


def build_machine(settings: Settings, robot: Robot | None = None) -> Machine:
    """`robot` is the model if it has been read already; its file may have changed since."""
    robot = robot or load_robot(settings["model"], settings["count"])
    movable = {name: settings.of(name) for name, j in robot.joints.items() if j.type != "fixed"}
    settings.check_joints(movable)
    locks = tuple((name, own["locked"]) for name, own in movable.items() if own["locked"] != "free")
    if settings["locked"] != "free":  # a bare `locked` leaves mimic joints to their leaders
        locks = tuple(lock for lock in locks if not robot.joints[lock[0]].mimic)
    assembly = assemble(robot, locks)
    if not assembly.bodies:
        raise InputError(f"model {settings['model']!r} has no joint that is free to turn")

    gravity = _gravity(settings["mount"], settings["gravity"])
    groups: dict[str, list[tuple[Body, Joint]]] = {
        body.joint.name: [] for body in assembly.bodies if not body.joint.mimic
    }
    for slot, body in enumerate(assembly.bodies):
        group = groups[body.drive.leader]
        joint = _joint(slot, body, movable[body.joint.name], gravity)
        group.insert(len(group) if body.joint.mimic else 0, (body, joint))
    return Machine(
        robot,
        [body.joint.name for body in assembly.bodies],
        [_drive(group, movable[name]) for name, group in groups.items()],
        assembly.locked,
        round(settings["period"] * 1e9),
    )


def _gravity(mount: str | float, strength: float) -> Vector:
    tilt = math.radians(0.0 if mount == "table" else 90.0 if mount == "wall" else float(mount))
    return (0.0, -strength * math.sin(tilt), -strength * math.cos(tilt))


def _joint(slot: int, body: Body, own: Mapping[str, Any], gravity: Vector) -> Joint:
    name = body.joint.name
    if own["makkar_r3"] > own["makkar_r2"]:
        raise InputError(f"{name}: makkar_r3 exceeds makkar_r2, so friction would add energy")
    if own["bend"] and not body.joint.mimic:
        raise InputError(f"{name} has its own motor; bend applies to a mimic joint")
    mass, radius = own["payload_mass"], given_or(own["payload_radius"], body.reach)
    if mass and own["payload_radius"] is None and not radius:
        raise InputError(f"{name} carries no frame off its axis, so set its payload_radius")

    # The potential energy is −moment(angle) · gravity = −axial − size · cos(angle − rest).
    moment = add_scaled(body.moment, mass * radius, body.outward)
    axial = dot(moment, body.axis) * dot(gravity, body.axis)
    along, ahead = dot(moment, gravity) - axial, dot(cross(body.axis, moment), gravity)
    weight, size = math.hypot(*moment) * math.hypot(*gravity), math.hypot(along, ahead)
    if size <= 1e-12 * weight:  # rounding alone: keep a vertical axis on the exact path
        size = along = ahead = 0.0
    return Joint(
        slot,
        given_or(own["inertia"], body.inertia) + mass * radius * radius,
        ratio=body.drive.ratio,
        offset=body.drive.offset,
        cos_bend=math.cos(own["bend"]),
        gravity_torque=given_or(own["gravity_torque"], size),
        rest_angle=given_or(own["rest_angle"], math.atan2(ahead, along)),
        weight_moment=max(weight, given_or(own["gravity_torque"], 0.0)),
        axial_moment=axial,
        damping=given_or(own["damping"], body.joint.damping),
        friction=given_or(own["friction"], body.joint.friction),
        **{key: own[key] for key in _VERBATIM},
    )


def _drive(group: list[tuple[Body, Joint]], own: Mapping[str, Any]) -> Coordinate:
    motor, joints = group[0][0].joint, [joint for _, joint in group]
    if min(j.inertia for j in joints) < 0 or sum(j.inertia for j in joints) < 1e-12:
        raise InputError(
            f"joint {motor.name!r} has no inertia about its axis; "
            f"check the <inertial> of link {motor.child!r}"
        )
    lower, upper = -math.inf, math.inf
    for body, joint in group:
        if math.isfinite(body.joint.upper):
            stops = [hooke(1 / joint.cos_bend, x)[0] for x in (body.joint.lower, body.joint.upper)]
            low, high = sorted((stop - joint.offset) / joint.ratio for stop in stops)
            lower, upper = max(lower, low), min(upper, high)
    if lower >= upper:
        raise InputError(f"the limits of {motor.name!r} and its mimic joints leave no room to move")
    return Coordinate(motor.name, joints, motor_limit(motor, own), motor.velocity, lower, upper)


def motor_limit(joint: UrdfJoint, own: Mapping[str, Any]) -> float:
    """The most torque [N·m] that a joint's motor gives, under that joint's settings."""
    return float(given_or(own["motor_torque"], joint.effort))


def flatten(drives: list[Coordinate]) -> tuple[list[Joint], list[tuple[int, int]]]:
    """All joints in one list, as compiled code needs them, and each axis's slice of it."""
    joints: list[Joint] = []
    spans = []
    for drive in drives:
        spans.append((len(joints), len(joints) + len(drive.joints)))
        joints += drive.joints
    return joints, spans
