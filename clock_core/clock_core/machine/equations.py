"""Generates a coupled mechanism's equations of motion as straight-line code.

The algorithms are the standard ones: recursive Newton–Euler for the Coriolis torques, composite
rigid bodies for the mass matrix and gravity, and LDLᵀ elimination for the accelerations. They run
once, on recording symbols. Only the tree's shape and its zeros reach the code; every parameter is
an input, so one compilation serves any payload or gravity.

Each body's frame sits at its joint's origin, and is parallel to the root's with all joints at zero.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from clock_core.machine.recording import Recording
from clock_core.maths import layout

IDENTITY = np.eye(3).astype(object)
STILL = np.zeros(3).astype(object)
UPPER = np.triu_indices(3)  # the six entries that give a symmetric tensor
PARAMETERS = 16  # of a body


class BodyShape(NamedTuple):
    """What the code needs to know of a body. A parent comes before its children."""

    parent: int  # −1 for the base
    slides: bool
    place: int  # of its coordinate in the mechanism
    block: int  # where its joint's values lie in the work area
    leader: int  # the block of its coordinate's own joint
    # The axis, the offset from the parent, the mass, its moment and the tensor's upper triangle.
    # None is read from the inputs, which hold gravity's y and z and then these, in order.
    parameters: tuple[float | None, ...]


TreeShape = tuple[BodyShape, ...]


@dataclass
class _Body:
    """A body's symbols. Vectors are in its own frame, except for `offset`."""

    shape: BodyShape
    axis: Any
    offset: Any  # from the parent's origin, in the parent's frame
    rotation: Any  # from its frame to the parent's
    mass: Any  # these three come to include all that it carries
    moment: Any
    tensor: Any
    ratio: Any  # the joint's speed over its coordinate's
    speed: Any
    bias_acceleration: Any  # the joint's acceleration while its coordinate has none
    gravity: Any = None
    force: Any = None
    torque: Any = None

    def along_axis(self, force: Any, torque: Any) -> Any:
        """The part of a wrench that the joint's coordinate feels."""
        return self.ratio * (self.axis @ (force if self.shape.slides else torque))

    def to_parent(self, force: Any, torque: Any) -> tuple[Any, Any]:
        force = self.rotation @ force
        return force, self.rotation @ torque + _skew(self.offset) @ force


@lru_cache(maxsize=64)
def rigid_body_source(shape: TreeShape) -> str:
    """Code that turns positions and velocities into the mass matrix, gravity and Coriolis terms."""
    recording, places = Recording(), count(2)
    gravity = np.array([0.0, recording.read("inputs", 0), recording.read("inputs", 1)])
    bodies = []
    for body in shape:
        parameters = [
            recording.read("inputs", next(places)) if x is None else x for x in body.parameters
        ]
        bodies.append(_read_body(recording, body, np.array(parameters, object)))
    _move_outward(bodies, gravity)

    results: dict[int, Any] = dict.fromkeys(_mass_entries(shape).values(), 0.0)
    for body in shape:
        results[body.leader + layout.GRAVITY] = results[body.leader + layout.CORIOLIS] = 0.0
    for moved in reversed(bodies):
        weight, tilt = moved.gravity * moved.mass, _skew(moved.moment) @ moved.gravity
        load = _skew(moved.axis) @ weight if moved.shape.slides else tilt
        results[moved.shape.block + layout.BEARING] = load @ load
        results[moved.shape.leader + layout.GRAVITY] -= moved.along_axis(weight, tilt)
        results[moved.shape.leader + layout.CORIOLIS] += moved.along_axis(moved.force, moved.torque)
        _add_mass_entries(results, bodies, moved, len(shape) * layout.BLOCK)
        if moved.shape.parent >= 0:
            _hand_inward(moved, bodies[moved.shape.parent])
    return recording.source(results)


@lru_cache(maxsize=64)
def solver_source(shape: TreeShape) -> str:
    """Code that solves (mass matrix + added diagonal) · acceleration = force.

    A coordinate that is not free has its pivot's reciprocal multiplied by zero, which removes
    its row and column. Eliminating from the tips inward keeps the zeros between branches.
    """
    recording, entries = Recording(), _mass_entries(shape)
    blocks = {body.place: body.block for body in reversed(shape) if body.block == body.leader}
    matrix: dict[tuple[int, int], Any] = dict.fromkeys(entries, 0.0)
    for body in shape:
        other: BodyShape | None = body
        while other:
            pair = _pair(body.place, other.place)
            matrix[pair] = recording.read("outputs", entries[pair])
            other = shape[other.parent] if other.parent >= 0 else None

    def given(field: int) -> dict[int, Any]:
        return {i: recording.read("outputs", block + field) for i, block in blocks.items()}

    added, free, force = given(layout.ADDED), given(layout.FREE), given(layout.FORCE)
    order, results, factors = list(blocks), {}, {}
    for done, i in enumerate(order, 1):
        inverse = free[i] * recording.apply("1.0 / {}", matrix[i, i] + added[i])
        results[blocks[i] + layout.MOBILITY] = inverse
        for j, k in enumerate(order[done:], done):
            factors[k, i] = matrix[_pair(i, k)] * inverse
            force[k] -= factors[k, i] * force[i]
            for m in order[j:]:
                matrix[_pair(k, m)] -= factors[k, i] * matrix[_pair(i, m)]
        force[i] *= inverse
    for done, i in reversed(list(enumerate(order, 1))):
        for k in reversed(order[done:]):
            force[i] -= factors[k, i] * force[k]
        results[blocks[i] + layout.ACCELERATION] = force[i]
    return recording.source(results)


def _pair(i: int, k: int) -> tuple[int, int]:
    return max(i, k), min(i, k)


def _mass_entries(shape: TreeShape) -> dict[tuple[int, int], int]:
    """Where each entry of the mass matrix's lower triangle lies in the work area."""
    size, start = 1 + max(body.place for body in shape), len(shape) * layout.BLOCK
    return {(i, k): start + layout.triangle(i, k) for i in range(size) for k in range(i + 1)}


def _skew(vector: Any) -> Any:
    """The matrix that takes the cross product with this vector."""
    x, y, z = vector
    return np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]], object)


def _symmetric(upper: Any) -> Any:
    tensor = np.empty((3, 3), object)
    tensor[UPPER] = tensor.T[UPPER] = upper
    return tensor


def _read_body(recording: Recording, shape: BodyShape, parameters: Any) -> _Body:
    axis, offset, [mass], moment, upper = np.split(parameters, [3, 6, 7, 10])
    position = recording.read("outputs", shape.block + layout.POSITION)
    speed = recording.read("outputs", shape.leader + layout.VELOCITY)
    ratio: Any = 1.0
    bias_acceleration: Any = 0.0
    if shape.block != shape.leader:
        ratio = recording.read("outputs", shape.block + layout.RATIO)
        bias_acceleration = recording.read("outputs", shape.block + layout.SLOPE) * speed * speed
    if shape.slides:
        offset, rotation = offset + axis * position, IDENTITY
    else:
        sin, cos = (recording.apply(f"math.{name}({{}})", position) for name in ("sin", "cos"))
        along = np.outer(axis, axis)
        rotation = along + (IDENTITY - along) * cos + _skew(axis) * sin
    tensor = _symmetric(upper)
    return _Body(
        shape, axis, offset, rotation, mass, moment, tensor, ratio, ratio * speed, bias_acceleration
    )


def _move_outward(bodies: list[_Body], gravity: Any) -> None:
    """Find the wrench that each body's own motion takes while no coordinate accelerates."""
    motions = {-1: (STILL, STILL, STILL, IDENTITY * 0.0, gravity)}
    for i, body in enumerate(bodies):
        spin, spin_rate, acceleration, field, down = motions[body.shape.parent]
        inward = body.rotation.T
        spin, spin_rate, body.gravity = inward @ spin, inward @ spin_rate, inward @ down
        acceleration = inward @ (acceleration + field @ body.offset)
        turning = _skew(spin) @ (body.axis * body.speed)
        if body.shape.slides:
            acceleration = acceleration + turning * 2.0 + body.axis * body.bias_acceleration
        else:
            spin = spin + body.axis * body.speed
            spin_rate = spin_rate + turning + body.axis * body.bias_acceleration
        field = _skew(spin_rate) + _skew(spin) @ _skew(spin)  # acceleration per metre of offset
        motions[i] = spin, spin_rate, acceleration, field, body.gravity
        body.force = acceleration * body.mass + field @ body.moment
        body.torque = body.tensor @ spin_rate + _skew(spin) @ (body.tensor @ spin)
        body.torque = body.torque + _skew(body.moment) @ acceleration


def _add_mass_entries(results: dict[int, Any], bodies: list[_Body], moved: _Body, at: int) -> None:
    """Add what accelerating this joint, with all that it carries, asks of the joints before it."""
    direction = moved.axis * moved.ratio
    if moved.shape.slides:
        wrench = direction * moved.mass, _skew(moved.moment) @ direction
    else:
        wrench = _skew(direction) @ moved.moment, moved.tensor @ direction
    body, place = moved, moved.shape.place
    results[at + layout.triangle(place, place)] += moved.along_axis(*wrench)
    while body.shape.parent >= 0:
        wrench, body = body.to_parent(*wrench), bodies[body.shape.parent]
        both_halves = 2.0 if body.shape.place == place else 1.0
        entry = at + layout.triangle(place, body.shape.place)
        results[entry] += both_halves * body.along_axis(*wrench)


def _hand_inward(body: _Body, parent: _Body) -> None:
    """Add a body's wrench and mass properties to its parent's."""
    force, torque = body.to_parent(body.force, body.torque)
    parent.force, parent.torque = parent.force + force, parent.torque + torque
    turned = body.rotation @ body.moment
    shifted = turned + body.offset * body.mass
    offset = _skew(body.offset)
    tensor = body.rotation @ body.tensor @ body.rotation.T
    tensor = tensor - offset @ _skew(turned) - _skew(shifted) @ offset
    parent.mass, parent.moment = parent.mass + body.mass, parent.moment + shifted
    parent.tensor = _symmetric((parent.tensor + tensor)[UPPER])
