"""The equations of motion of a whole machine, for the plant, the laws and the lab:

    Σₖ mass_entry(i, k) · accelerationₖ + coriolisᵢ + holdingᵢ + friction(i) = torqueᵢ

Set `position` and `velocity` on a mechanism's coordinates, call `evaluate`, and read the terms.
Indices are those of `machine.coordinates`. For a prismatic joint, read m for rad and N for N·m.
"""

import math
from collections.abc import MutableSequence, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from clock_core.compiling.records import Index, Routine
from clock_core.maths.drive import Drive
from clock_core.maths.layout import (
    BEARING,
    BLOCK,
    CORIOLIS,
    GRAVITY,
    POSITION,
    RATIO,
    SLOPE,
    VELOCITY,
    triangle,
)
from clock_core.maths.mechanics import Joint, loads, sign, transmit
from clock_core.maths.routines import bind, invoke

COMPILED = True


@dataclass(slots=True)
class Terms(Drive):
    """One coordinate: its drive, where it lies, and its terms at the last evaluation."""

    first: Index  # its slice of the joints
    last: Index
    mechanism: int
    place: Index  # among the mechanism's members
    block: Index  # of its own joint in the work area; its mimic joints' blocks follow
    position: float = 0.0
    velocity: float = 0.0
    holding: float = 0.0  # the torque that balances gravity and springs
    coriolis: float = 0.0  # with the centripetal torque


@dataclass(slots=True)
class Mechanism:
    """Coordinates that act on each other, and on no others."""

    first: Index  # its slice of the members
    last: Index
    routine: int  # of its rigid bodies, or −1 if no joint is in series with another
    inputs_start: int  # its slice of the parameters
    inputs_end: int
    work_mass: int  # where the routine leaves the mass matrix in the work area
    mass: int  # where `evaluate` keeps it


class Dynamics(NamedTuple):
    coordinates: Sequence[Terms]
    joints: Sequence[Joint]  # without the inertia and weight that a routine accounts for
    mechanisms: Sequence[Mechanism]
    members: Sequence[int]  # the coordinates, mechanism by mechanism
    mass: MutableSequence[float]  # each mechanism's mass matrix, as a lower triangle
    parameters: Sequence[float]  # the routines' inputs: gravity, geometry and mass properties
    work: MutableSequence[float]
    routines: Sequence[Routine]


def evaluate(dynamics: Dynamics, index: int) -> None:
    """Work out one mechanism's terms at its coordinates' `position` and `velocity`."""
    mechanism, joints, work = dynamics.mechanisms[index], dynamics.joints, dynamics.work
    members = dynamics.members[mechanism.first : mechanism.last]
    if mechanism.routine >= 0:
        for i in members:
            terms = dynamics.coordinates[i]
            work[terms.block + POSITION], work[terms.block + VELOCITY] = (
                terms.position,
                terms.velocity,
            )
            place_mimics(joints[terms.first : terms.last], work, terms.block)
        parameters = dynamics.parameters[mechanism.inputs_start : mechanism.inputs_end]
        invoke(bind(dynamics.routines[mechanism.routine], (parameters, work)))
        for entry in range(triangle(len(members), 0)):
            dynamics.mass[mechanism.mass + entry] = work[mechanism.work_mass + entry]
    for i in members:
        terms = dynamics.coordinates[i]
        moved = joints[terms.first : terms.last]
        inertia, terms.coriolis, terms.holding, _ = loads(
            moved, terms.position, terms.velocity, 0.0
        )
        diagonal = mechanism.mass + triangle(terms.place, terms.place)
        if mechanism.routine >= 0:
            inertia += dynamics.mass[diagonal]
            terms.coriolis += work[terms.block + CORIOLIS]
            terms.holding += work[terms.block + GRAVITY]
            load_bearings(moved, work, terms.block)
        dynamics.mass[diagonal] = inertia


evaluate.out_of_line = True  # type: ignore[attr-defined]


def mass_entry(dynamics: Dynamics, i: int, k: int) -> float:
    """The torque on coordinate i per unit acceleration of k, as last evaluated. Rotors count."""
    row, column = dynamics.coordinates[i], dynamics.coordinates[k]
    if row.mechanism != column.mechanism:
        return 0.0
    start = dynamics.mechanisms[row.mechanism].mass
    return dynamics.mass[start + triangle(row.place, column.place)]


def friction(dynamics: Dynamics, i: int, velocity: float) -> float:
    """All friction on a coordinate at any velocity, in the pose last evaluated. It is 0 at rest."""
    terms = dynamics.coordinates[i]
    return loads(
        dynamics.joints[terms.first : terms.last], terms.position, velocity, sign(velocity)
    )[3]


def place_mimics(joints: Sequence[Joint], work: MutableSequence[float], block: int) -> None:
    """Put a coordinate's mimic joints in the work area, where its own position already is."""
    for j in range(1, len(joints)):
        at = block + j * BLOCK
        work[at + POSITION], work[at + RATIO], work[at + SLOPE] = transmit(
            joints[j], work[block + POSITION]
        )


def load_bearings(joints: Sequence[Joint], work: Sequence[float], block: int) -> None:
    """Give a coordinate's joints the bearing loads that the routine has found."""
    for j in range(len(joints)):
        if joints[j].load_friction != 0.0:
            joints[j].weight_moment = math.sqrt(work[block + j * BLOCK + BEARING])
