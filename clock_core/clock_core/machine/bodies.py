"""Folds a robot's links into one rigid body per free joint."""

import math
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from clock_core.errors import InputError
from clock_core.model.robot import Link, Mimic, Pose, Robot, UrdfJoint, gearing, link_poses

Vector = tuple[float, float, float]
ZERO = (0.0, 0.0, 0.0)


class Mass(NamedTuple):
    """Mass properties about a joint's origin, along the root's axes."""

    mass: float  # kg
    moment: np.ndarray  # Σ mass × position [kg·m]
    tensor: np.ndarray  # kg·m²

    def plus(self, other: "Mass", at: Vector | np.ndarray) -> "Mass":
        """These together with others, whose own origin lies at `at` (the parallel-axis theorem)."""
        moment = other.moment + other.mass * np.asarray(at)
        spread = np.outer(at, other.moment) + np.outer(moment, at)
        tensor = other.tensor + spread.trace() * np.eye(3) - spread
        return Mass(self.mass + other.mass, self.moment + moment, self.tensor + tensor)


def point_mass(mass: float) -> Mass:
    return Mass(mass, np.zeros(3), np.zeros((3, 3)))


@dataclass(eq=False)
class Body:
    """The links that one joint moves, up to the next free joints.

    Vectors are along the root's axes and from the joint's origin, with all free joints at zero.
    """

    joint: UrdfJoint
    gearing: Mimic  # the joint that leads this one, which may be itself, and the gearing from it
    axis: Vector
    origin: np.ndarray  # in the root's frame
    parent: "Body | None"
    depth: int  # how many bodies lie between it and the base
    children: list["Body"] = field(default_factory=list)
    links: dict[str, Link] = field(default_factory=dict)  # with their frames as seen from here
    mass: float = 0.0
    inertia: float = 0.0  # about the axis [kg·m²]
    moment: Vector = ZERO  # Σ mass × position [kg·m]
    tip: Vector = ZERO  # the frame farthest from the joint's origin
    reach: float = 0.0  # the largest distance of a frame from the axis [m]
    outward: Vector = (1.0, 0.0, 0.0)  # the unit direction from the axis to that frame

    @property
    def slides(self) -> bool:
        return self.joint.type == "prismatic"

    @property
    def in_series(self) -> bool:
        """True if it carries another body, or is carried by one."""
        return bool(self.parent or self.children)

    @cached_property
    def properties(self) -> Mass:
        """The whole mass properties, which only a body in series needs."""
        total = point_mass(0.0)
        for name, (mass, (rotation, centre), tensor) in self.links.items():
            if np.linalg.eigvalsh(tensor)[0] < -_rounding(tensor):
                raise InputError(
                    f"link {name!r} has a negative inertia; check its ixy, ixz and iyz"
                )
            total = total.plus(Mass(mass, np.zeros(3), rotation @ tensor @ rotation.T), centre)
        return total

    def payload_position(self, radius: float | None) -> Vector:
        """The tip, or the point level with it that lies at this distance from the axis."""
        if radius is None:
            return self.tip
        level = add_scaled(ZERO, dot(self.tip, self.axis), self.axis)
        return add_scaled(level, radius, self.outward)


class Payload(NamedTuple):
    """What the settings add to a body."""

    mass: float = 0.0
    radius: float | None = None  # from the axis; None is the body's tip
    shift: Vector = ZERO  # from there
    scale: float = 1.0  # of the body's own mass and inertia

    def position(self, body: Body) -> Vector:
        return add_scaled(body.payload_position(self.radius), 1.0, self.shift)

    def on(self, body: Body) -> Mass:
        """A body's mass properties with this payload."""
        mass, moment, tensor = body.properties
        scaled = Mass(self.scale * mass, self.scale * moment, self.scale * tensor)
        return scaled.plus(point_mass(self.mass), self.position(body)) if self.mass else scaled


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


def as_vector(array: np.ndarray) -> Vector:
    x, y, z = array.tolist()
    return x, y, z


@lru_cache(maxsize=32)
def assemble(robot: Robot, locks: tuple[tuple[str, float], ...]) -> Assembly:
    """The robot's bodies, with the joints in `locks` held at their positions."""
    held = dict(locks)
    movable = [joint for joint in robot.joints.values() if joint.type != "fixed"]
    gearings = {joint.name: gearing(robot, joint) for joint in movable}
    assembly = Assembly()
    for name, (leader, ratio, offset) in gearings.items():
        if leader in held or ratio == 0:
            assembly.locked[name] = ratio * held.get(leader, 0.0) + offset
        elif name in held:
            raise InputError(f"joint {name!r} mimics {leader!r}; lock that joint instead")
        kind = robot.joints[name].type
        if kind in ("planar", "floating") and assembly.locked.get(name) != 0:
            raise InputError(
                f"joint {name!r} is {kind}, and only revolute, continuous and prismatic joints "
                f"on a fixed base are simulated; hold it with {name}.locked:=0"
            )

    poses = link_poses(robot, assembly.locked)
    carriers: dict[str, Body] = {}  # by link
    bodies: dict[str, Body] = {}  # by joint
    for joint in robot.outward:
        pose, body = poses[joint.child], carriers.get(joint.parent)
        if body:
            _add_frame(body, as_vector(pose.position - body.origin))
        if joint.type != "fixed" and joint.name not in assembly.locked:
            axis, depth = as_vector(pose.rotation @ joint.axis), body.depth + 1 if body else 0
            body = Body(joint, gearings[joint.name], axis, pose.position, body, depth)
            bodies[joint.name] = body
            if body.parent:
                body.parent.children.append(body)
        if body:
            carriers[joint.child] = body
            _add_link(body, joint.child, robot.links[joint.child], pose)

    assembly.bodies = [bodies[name] for name in gearings if name in bodies]
    for body in assembly.bodies:
        if not body.reach:
            _aim_without_tip(body)
    return assembly


def _rounding(tensor: np.ndarray) -> float:
    """How negative a moment of inertia can come out from rounded parameters alone."""
    return max(1e-3 * float(tensor.trace()), 1e-15)


def _radial(body: Body, vector: Vector) -> tuple[float, Vector]:
    """The length and direction of a vector's part across the body's axis."""
    across = add_scaled(vector, -dot(vector, body.axis), body.axis)
    length = math.hypot(*across)
    return length, add_scaled(ZERO, 1 / length, across) if length else across


def _add_frame(body: Body, position: Vector) -> None:
    if dot(position, position) > dot(body.tip, body.tip):
        body.tip = position
    reach, outward = _radial(body, position)
    if reach > max(body.reach, 1e-9):
        body.reach, body.outward = reach, outward


def _add_link(body: Body, name: str, link: Link, pose: Pose) -> None:
    frame = pose.then(link.frame)
    frame = Pose(frame.rotation, frame.position - body.origin)
    centre = as_vector(frame.position)
    local_axis = frame.rotation.T @ body.axis
    lever = cross(body.axis, centre)
    about_centre = float(local_axis @ link.tensor @ local_axis)
    if about_centre < 0 and about_centre < -_rounding(link.tensor):
        raise InputError(
            f"link {name!r} has a negative inertia about the axis of {body.joint.name!r}; "
            "check its ixy, ixz and iyz"
        )
    body.links[name] = Link(link.mass, frame, link.tensor)
    body.mass += link.mass
    body.inertia += about_centre + link.mass * dot(lever, lever)
    body.moment = add_scaled(body.moment, link.mass, centre)


def _aim_without_tip(body: Body) -> None:
    """With no frame off the axis, a payload goes toward the centre of mass, or else downward."""
    for vector in (body.moment, (0.0, 0.0, -1.0), (1.0, 0.0, 0.0)):
        length, body.outward = _radial(body, vector)
        if length > 1e-9:
            return
