"""Builds a machine's equations of motion."""

from dataclasses import fields
from functools import lru_cache
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from clock_core.compiling.records import Routine
from clock_core.maths.dynamics import Dynamics, Mechanism, Terms, evaluate, mass_entry
from clock_core.maths.layout import BLOCK, triangle
from clock_core.maths.mechanics import Joint
from clock_core.model.bodies import Body
from clock_core.model.equations import FIGURES, UPPER, BodyShape, Shape, rigid_body_source
from clock_core.model.machine import Machine, flatten

NEGLIGIBLE = 1e-11  # of a vector's size; a file's 1.57079632679 leaves this much in place of 0
_values = attrgetter(*(field.name for field in fields(Joint)))


class Tree(NamedTuple):
    """A coupled mechanism as its generated code sees it."""

    shape: Shape
    figures: list[float]


def build_dynamics(machine: Machine) -> Dynamics:
    """Equations with their own joints and work area, so each user should build its own."""
    joints, spans = own_joints(machine), flatten(machine.coordinates)[1]
    terms: dict[int, Terms] = {}
    mechanisms, members, figures, routines = [], list[int](), list[float](), list[Routine]()
    mass_size = work_size = 0
    for index, group in enumerate(machine.mechanisms):
        blocks, routine, start = blocks_of(machine, group), -1, len(figures)
        for place, i in enumerate(group):
            coordinate = machine.coordinates[i]
            motor = coordinate.motor
            terms[i] = Terms(
                *spans[i],
                mechanism=index,
                place=place,
                block=blocks[place],
                voltage_drive=motor.voltage_drive,
                command_limit=coordinate.command_limit,
                torque_per_amp=motor.torque_per_amp,
                resistance=motor.resistance,
                inductance=motor.inductance,
            )
        block = BLOCK * sum(len(machine.coordinates[i].joints) for i in group)
        if machine.coordinates[group[0]].coupled:
            tree, routine = tree_of(machine, group), len(routines)
            routines.append(Routine(rigid_body_source(tree.shape)))
            figures += tree.figures
        span = len(members), len(members) + len(group)
        mechanisms.append(Mechanism(*span, routine, start, len(figures), block, mass_size))
        members += group
        mass_size += triangle(len(group), 0)
        work_size = max(work_size, block + triangle(len(group), 0))
    coordinates = [terms[i] for i in range(len(terms))]
    mass, work = [0.0] * mass_size, [0.0] * work_size
    return Dynamics(coordinates, joints, mechanisms, members, mass, figures, work, routines)


def evaluate_all(dynamics: Dynamics, positions: list[float], velocities: list[float]) -> None:
    """Evaluate every mechanism, given a position and a velocity for each coordinate."""
    for own, position, velocity in zip(dynamics.coordinates, positions, velocities, strict=True):
        own.position, own.velocity = float(position), float(velocity)
    for index in range(len(dynamics.mechanisms)):
        evaluate(dynamics, index)


def mass_matrix(dynamics: Dynamics, members: list[int]) -> np.ndarray:
    """These coordinates' rows and columns of the mass matrix, as last evaluated."""
    return np.array([[mass_entry(dynamics, i, k) for k in members] for i in members])


def own_joints(machine: Machine) -> list[Joint]:
    """Copies of all joints. A coupled one keeps only its friction, spring and rotor."""
    joints = []
    for coordinate in machine.coordinates:
        copies = [Joint(*_values(joint)) for joint in coordinate.joints]
        if coordinate.coupled:
            for joint in copies:
                joint.inertia = joint.gravity_torque = joint.axial_moment = joint.weight = 0.0
            copies[0].inertia = coordinate.motor.inertia
        joints += copies
    return joints


def blocks_of(machine: Machine, group: list[int]) -> list[int]:
    """Where each of a mechanism's coordinates lies in the work area."""
    sizes = (BLOCK * len(machine.coordinates[i].joints) for i in group[:-1])
    return list(accumulate(sizes, initial=0))


def tree_of(machine: Machine, group: list[int]) -> Tree:
    """The shape and figures of these coordinates' mechanism; massless unless it is coupled."""
    blocks = blocks_of(machine, group)
    found = [
        (joint.slot, place, blocks[place] + j * BLOCK, blocks[place])
        for place, i in enumerate(group)
        for j, joint in enumerate(machine.coordinates[i].joints)
    ]
    if not machine.coordinates[group[0]].coupled:
        nothing = (0.0,) * FIGURES
        return Tree(tuple(BodyShape(-1, True, p, b, lead, nothing) for _, p, b, lead in found), [])
    found.sort(key=lambda entry: machine.bodies[entry[0]].depth)
    order = {machine.bodies[slot]: i for i, (slot, *_) in enumerate(found)}
    shape, figures = [], list(machine.gravity[1:])
    for slot, *where in found:
        body = machine.bodies[slot]
        mass, moment, tensor = machine.loaded(slot)
        pattern, geometry = _pattern(body, tuple(map(bool, machine.payloads[slot].shift)))
        values = [*geometry, mass, *moment.tolist(), *tensor[UPPER].tolist()]
        figures += [value for value, fixed in zip(values, pattern, strict=True) if fixed is None]
        parent = order[body.parent] if body.parent else -1
        shape.append(BodyShape(parent, body.slides, where[0], where[1], where[2], pattern))
    return Tree(tuple(shape), figures)


@lru_cache(maxsize=256)
def _pattern(body: Body, shifted: tuple[bool, ...]) -> tuple[tuple[float | None, ...], list[float]]:
    """Which of a body's figures are 0 or ±1 under any payload, and its axis and offset."""

    def present(*vectors: object) -> np.ndarray:
        sizes = np.abs(np.array(vectors))
        return np.any(sizes > NEGLIGIBLE * sizes.max(axis=1, keepdims=True), axis=0)

    offset = body.origin - body.parent.origin if body.parent else np.zeros(3)
    axis, payload = present(body.axis), present(body.tip, body.payload_position(1.0), body.outward)
    own, payload = body.properties, payload | shifted
    tensor = (
        present(own.tensor[UPPER]) | (np.outer(payload, payload) | np.eye(3, dtype=bool))[UPPER]
    )
    varies = [*axis, *present(offset), True, *(present(own.moment) | payload), *tensor]
    pattern = [None if figure else 0.0 for figure in varies]
    if axis.sum() == 1:
        pattern[:3] = [float(round(part)) for part in body.axis]
    return tuple(pattern), [*body.axis, *offset.tolist()]
