"""Folds a robot's links into one rigid body per free joint."""

import math
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from clock_core.errors import InputError
from clock_core.model.urdf import Mimic, Pose, Robot, UrdfJoint, rotation_about

Vector = tuple[float, float, float]


@dataclass
class Body:
    """All that turns with one joint. Vectors are in the root's frame, with the joint at zero."""

    joint: UrdfJoint
    drive: Mimic  # the joint with the motor, which may be this one, and the gearing from it
    axis: Vector
    inertia: float = 0.0  # about the axis [kg·m²]
    moment: Vector = (0.0, 0.0, 0.0)  # Σ mass × position from the joint's origin [kg·m]
    reach: float = 0.0  # how far from the axis a payload sits by default [m]
    outward: Vector = (1.0, 0.0, 0.0)  # the unit direction from the axis to that place


@dataclass
class Assembly:
    bodies: list[Body] = field(default_factory=list)  # in the file's order
    locked: dict[str, float] = field(default_factory=dict)  # joints that are held, and where


def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: Vector, b: Vector) -> Vector:
    return (a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


def add_scaled(a: Vector, scale: float, b: Vector) -> Vector:
    return (a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2])


@lru_cache(maxsize=32)
def assemble(robot: Robot, locks: tuple[tuple[str, float], ...]) -> Assembly:
    """The robot's bodies, with the joints in `locks` held at their angles."""
    held = dict(locks)
    movable = [joint for joint in robot.joints.values() if joint.type != "fixed"]
    drives = {joint.name: _drive(robot, joint) for joint in movable}
    assembly = Assembly()
    for name, (leader, ratio, offset) in drives.items():
        if leader in held or ratio == 0:
            assembly.locked[name] = ratio * held.get(leader, 0.0) + offset
        elif name in held:
            raise InputError(f"joint {name!r} mimics {leader!r}; lock that joint instead")

    # Each link's pose, and the body that carries it with that body's origin.
    poses = {robot.root: Pose(np.eye(3), np.zeros(3))}
    carriers: dict[str, tuple[Body, np.ndarray]] = {}
    bodies: dict[str, Body] = {}
    for joint in robot.outward:
        pose = poses[joint.parent].then(joint.origin)
        carrier = carriers.get(joint.parent)
        if joint.name in assembly.locked:
            pose = pose.then(_displacement(joint, assembly.locked[joint.name]))
        elif joint.type != "fixed":
            _check_free(joint, carrier and carrier[0].joint)
            body = Body(joint, drives[joint.name], _vector(pose.rotation @ joint.axis))
            bodies[joint.name], carrier = body, (body, pose.position)
        poses[joint.child] = pose
        if carrier:
            carriers[joint.child] = carrier
            _add_link(robot, joint.child, pose, *carrier)

    assembly.bodies = [bodies[name] for name in drives if name in bodies]
    for body in assembly.bodies:
        if not body.reach:
            _aim_without_tip(body)
    return assembly


def _drive(robot: Robot, joint: UrdfJoint) -> Mimic:
    """Follow a chain of mimic joints back to the one with the motor."""
    ratio, offset, chain = 1.0, 0.0, [joint.name]
    while mimic := joint.mimic:
        leader = robot.joints.get(mimic.leader)
        if leader is None or leader.type == "fixed":
            raise InputError(f"joint {joint.name!r} mimics {mimic.leader!r}: no such moving joint")
        if leader.name in chain:
            raise InputError(f"joints {', '.join(chain)} mimic each other in a circle")
        ratio, offset, joint = ratio * mimic.ratio, offset + ratio * mimic.offset, leader
        chain.append(joint.name)
    return Mimic(joint.name, ratio, offset)


def _check_free(joint: UrdfJoint, inner: UrdfJoint | None) -> None:
    if joint.type not in ("revolute", "continuous"):
        raise InputError(
            f"joint {joint.name!r} is {joint.type}, and only revolute and continuous joints are "
            f"simulated; hold it with {joint.name}.locked:=0"
        )
    if inner:
        raise InputError(
            f"joints {inner.name!r} and {joint.name!r} are in series, and only independent "
            f"joints are simulated; hold one, as with {joint.name}.locked:=0"
        )


def _displacement(joint: UrdfJoint, amount: float) -> Pose:
    if joint.type == "prismatic":
        return Pose(np.eye(3), amount * joint.axis)
    if joint.type in ("planar", "floating") and amount:
        raise InputError(f"joint {joint.name!r} is {joint.type}, so it can only be locked at 0")
    return Pose(rotation_about(joint.axis, amount), np.zeros(3))


def _vector(array: np.ndarray) -> Vector:
    x, y, z = array.tolist()
    return x, y, z


def _radial(body: Body, vector: Vector) -> tuple[float, Vector]:
    """The length and direction of a vector's part across the body's axis."""
    across = add_scaled(vector, -dot(vector, body.axis), body.axis)
    length = math.hypot(*across)
    return length, add_scaled((0.0, 0.0, 0.0), 1 / length, across) if length else across


def _add_link(robot: Robot, name: str, pose: Pose, body: Body, pivot: np.ndarray) -> None:
    link = robot.links[name]
    frame = pose.then(link.frame)
    centre = _vector(frame.position - pivot)
    local_axis = frame.rotation.T @ body.axis
    lever = cross(body.axis, centre)
    own = float(local_axis @ link.tensor @ local_axis)
    if own < -1e-3 * link.tensor.trace():  # more than rounded figures explain
        raise InputError(
            f"link {name!r} has a negative inertia about the axis of {body.joint.name!r}; "
            "check its ixy, ixz and iyz"
        )
    body.inertia += own + link.mass * dot(lever, lever)
    body.moment = add_scaled(body.moment, link.mass, centre)
    reach, outward = _radial(body, _vector(pose.position - pivot))
    if reach > max(body.reach, 1e-9):
        body.reach, body.outward = reach, outward


def _aim_without_tip(body: Body) -> None:
    """With no frame off the axis, a payload goes toward the centre of mass, or else downward."""
    for vector in (body.moment, (0.0, 0.0, -1.0), (1.0, 0.0, 0.0)):
        length, body.outward = _radial(body, vector)
        if length > 1e-9:
            return
