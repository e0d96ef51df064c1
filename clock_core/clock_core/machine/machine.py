"""A machine, and its equations of motion."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache
from itertools import accumulate, pairwise
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from clock_core.compiling.records import Routine
from clock_core.machine.bodies import Body, Mass, Payload, Vector
from clock_core.machine.equations import PARAMETERS, UPPER, BodyShape, TreeShape, rigid_body_source
from clock_core.machine.joint_info import JointInfo
from clock_core.maths.drive import Drive, input_for
from clock_core.maths.dynamics import Dynamics, Mechanism, Terms, evaluate, friction, mass_entry
from clock_core.maths.layout import BLOCK, triangle
from clock_core.maths.mechanics import Joint, largest_gravity_torque, loads
from clock_core.maths.servo import command_for
from clock_core.model.robot import Robot
from clock_core.settings.schema import DRY_FRICTION, tagged

NEGLIGIBLE = 1e-11  # of a vector's size; a file's 1.57079632679 leaves this much in place of 0
_values = attrgetter(*(field.name for field in fields(Joint)))


class Coordinate(NamedTuple):
    """One degree of freedom: the joint that has its name, and those that mimic it."""

    info: JointInfo  # of that joint
    joints: list[Joint]  # if coupled, with the inertia and weight that they carry at zero
    drive: Drive
    speed_limit: float
    lower: float  # the hard stops of all its joints, as positions of the coordinate
    upper: float
    home: float  # where the model starts: its initial value or zero, within the stops
    coupled: bool  # its mechanism has joints in series, so `loads` is only a rough guide

    @property
    def name(self) -> str:
        return self.info.name

    @property
    def input_limit(self) -> float:
        return self.drive.input_limit


@dataclass(frozen=True, eq=False)
class Machine:
    """What the plant simulates and the controller models. Nothing changes one once it is built."""

    robot: Robot
    names: list[str]  # of the joints that move, in the file's order; a joint's slot is its index
    joints: list[JointInfo]  # by slot
    coordinates: list[Coordinate]
    locked: dict[str, float]
    period_ns: int
    mechanisms: list[list[int]]  # the coordinates, in groups that do not act on each other
    bodies: list[Body]  # by slot
    payloads: list[Payload]  # by slot
    gravity: Vector
    notices: list[str] = field(default_factory=list)  # what to know before trusting a run

    @property
    def period(self) -> float:
        return self.period_ns / 1e9

    def periods_in(self, duration: float) -> int:
        """The periods that it takes to cover a duration."""
        return -(-round(duration * 1e9) // self.period_ns)

    def loaded(self, slot: int) -> Mass:
        """The mass properties of a joint's body with its payload."""
        return self.payloads[slot].on(self.bodies[slot])

    def spans(self) -> list[tuple[int, int]]:
        """Each coordinate's slice of one list of all joints, as compiled code needs them."""
        return list(pairwise(accumulate((len(c.joints) for c in self.coordinates), initial=0)))

    def at(self, positions: Sequence[float] | None = None) -> "Configuration":
        """The inertia and loads at rest, with a position for each coordinate; by default home."""
        configuration = Configuration(self)
        configuration.move([c.home for c in self.coordinates] if positions is None else positions)
        return configuration

    def without_servos(self) -> "Machine":
        """The machine with each motor's input as its command."""
        motors = [
            c._replace(drive=c.drive.motor_alone(), info=c.info._replace(interface="effort"))
            for c in self.coordinates
        ]
        return replace(self, coordinates=motors)

    def without_dry_friction(self) -> "Machine":
        """The machine that linear models describe. Makkar's tanh terms count as dry friction."""
        zeros: dict[str, Any] = dict.fromkeys(tagged(DRY_FRICTION), 0.0)
        smooth = [
            c._replace(joints=[replace(joint, **zeros) for joint in c.joints])
            for c in self.coordinates
        ]
        return replace(self, coordinates=smooth)


class Load(NamedTuple):
    """What a coordinate's command works against, in units of that command."""

    inertia: float
    damping: float  # with a motor's back-EMF
    stiffness: float  # of springs, and the most that gravity gives

    def impedance(self, rate: float) -> float:
        """The command per radian that a motion at this rate [rad/s] takes."""
        return (self.inertia * rate + self.damping) * rate + self.stiffness


class Configuration:
    """A machine's inertia and loads in one pose. Indices are those of its coordinates."""

    def __init__(self, machine: Machine) -> None:
        self._coordinates, self.dynamics = machine.coordinates, build_dynamics(machine)

    def move(self, positions: Sequence[float], velocities: Sequence[float] | None = None) -> None:
        """Go to another pose, which is quicker than asking the machine for a new one."""
        speeds = [0.0] * len(positions) if velocities is None else velocities
        for terms, q, v in zip(self.dynamics.coordinates, positions, speeds, strict=True):
            terms.position, terms.velocity = float(q), float(v)
        for index in range(len(self.dynamics.mechanisms)):
            evaluate(self.dynamics, index)

    def inertia(self, i: int) -> float:
        """What a coordinate's motor feels while the others are held."""
        return mass_entry(self.dynamics, i, i)

    def mass_matrix(self, members: Sequence[int]) -> np.ndarray:
        return np.array([[mass_entry(self.dynamics, i, k) for k in members] for i in members])

    def holding(self, i: int) -> float:
        """The torque that balances all that depends on the pose alone, such as gravity."""
        return self.dynamics.coordinates[i].holding

    def weight(self, i: int) -> float:
        """The part of `holding` that is the weight of a coupled mechanism's bodies."""
        terms = self.dynamics.coordinates[i]
        joints = self.dynamics.joints[terms.first : terms.last]
        return terms.holding - loads(joints, terms.position, 0.0, 0.0)[2]

    def steady_torque(self, i: int, speed: float) -> float:
        """The torque that balances a coordinate's loads, and its friction at this speed."""
        terms = self.dynamics.coordinates[i]
        return terms.holding + terms.coriolis + friction(self.dynamics, i, speed)

    def load(self, i: int) -> Load:
        """A coordinate as a mass, damper and spring, for choosing gains."""
        drive, joints = self._coordinates[i].drive, self._coordinates[i].joints
        damping = friction(self.dynamics, i, 2.0) - friction(self.dynamics, i, 1.0)
        springs = sum(joint.stiffness * joint.ratio**2 for joint in joints)
        stiffness = springs + largest_gravity_torque(joints)
        return Load(
            command_for(drive, input_for(drive, self.inertia(i), 0.0), 0.0, 0.0),
            command_for(drive, input_for(drive, damping, 1.0), 0.0, 1.0),
            command_for(drive, input_for(drive, stiffness, 0.0), 1.0, 0.0),
        )


class Tree(NamedTuple):
    """A coupled mechanism as its generated code sees it."""

    shape: TreeShape
    parameters: list[float]


def build_dynamics(machine: Machine) -> Dynamics:
    """Equations with their own joints and work area, so each user should build its own."""
    joints, spans = own_joints(machine), machine.spans()
    terms: dict[int, Terms] = {}
    mechanisms, members, parameters, routines = [], list[int](), list[float](), list[Routine]()
    mass_size = work_size = 0
    for index, group in enumerate(machine.mechanisms):
        blocks, routine, start = blocks_of(machine, group), -1, len(parameters)
        for place, i in enumerate(group):
            drive = machine.coordinates[i].drive.as_fields()
            terms[i] = Terms(*spans[i], index, place, blocks[place], **drive)
        block = BLOCK * sum(len(machine.coordinates[i].joints) for i in group)
        if machine.coordinates[group[0]].coupled:
            tree, routine = tree_of(machine, group), len(routines)
            routines.append(Routine(rigid_body_source(tree.shape)))
            parameters += tree.parameters
        span = len(members), len(members) + len(group)
        mechanisms.append(Mechanism(*span, routine, start, len(parameters), block, mass_size))
        members += group
        mass_size += triangle(len(group), 0)
        work_size = max(work_size, block + triangle(len(group), 0))
    coordinates = [terms[i] for i in range(len(terms))]
    mass, work = [0.0] * mass_size, [0.0] * work_size
    return Dynamics(coordinates, joints, mechanisms, members, mass, parameters, work, routines)


def own_joints(machine: Machine) -> list[Joint]:
    """Copies of all joints. A coupled one leaves out what its rigid-body routine accounts for."""
    joints = []
    for coordinate in machine.coordinates:
        if coordinate.coupled:
            copies = [without_weight(joint) for joint in coordinate.joints]
            copies[0].inertia = coordinate.drive.rotor_inertia
        else:
            copies = [Joint(*_values(joint)) for joint in coordinate.joints]
        joints += copies
    return joints


def without_weight(joint: Joint) -> Joint:
    """A copy of a joint with no inertia and no gravity."""
    copy = Joint(*_values(joint))
    copy.inertia = copy.gravity_torque = copy.axial_moment = copy.weight = 0.0
    return copy


def blocks_of(machine: Machine, group: list[int]) -> list[int]:
    """Where each of a mechanism's coordinates lies in the work area."""
    sizes = (BLOCK * len(machine.coordinates[i].joints) for i in group[:-1])
    return list(accumulate(sizes, initial=0))


def tree_of(machine: Machine, group: list[int]) -> Tree:
    """The shape and parameters of these coordinates' mechanism; massless unless it is coupled."""
    blocks = blocks_of(machine, group)
    found = [
        (joint.slot, place, blocks[place] + j * BLOCK, blocks[place])
        for place, i in enumerate(group)
        for j, joint in enumerate(machine.coordinates[i].joints)
    ]
    if not machine.coordinates[group[0]].coupled:
        nothing = (0.0,) * PARAMETERS
        return Tree(tuple(BodyShape(-1, True, p, b, lead, nothing) for _, p, b, lead in found), [])
    found.sort(key=lambda entry: machine.bodies[entry[0]].depth)
    order = {machine.bodies[slot]: i for i, (slot, *_) in enumerate(found)}
    shape, parameters = [], list(machine.gravity[1:])
    for slot, *where in found:
        body = machine.bodies[slot]
        mass, moment, tensor = machine.loaded(slot)
        pattern, geometry = _pattern(body, tuple(map(bool, machine.payloads[slot].shift)))
        values = [*geometry, mass, *moment.tolist(), *tensor[UPPER].tolist()]
        parameters += [value for value, fixed in zip(values, pattern, strict=True) if fixed is None]
        parent = order[body.parent] if body.parent else -1
        shape.append(BodyShape(parent, body.slides, where[0], where[1], where[2], pattern))
    return Tree(tuple(shape), parameters)


@lru_cache(maxsize=256)
def _pattern(body: Body, shifted: tuple[bool, ...]) -> tuple[tuple[float | None, ...], list[float]]:
    """Which of a body's parameters are 0 or ±1 under any payload, and its axis and offset."""

    def present(*vectors: object) -> np.ndarray:
        sizes = np.abs(np.array(vectors))
        return np.any(sizes > NEGLIGIBLE * sizes.max(axis=1, keepdims=True), axis=0)

    offset = body.origin - body.parent.origin if body.parent else np.zeros(3)
    axis, payload = present(body.axis), present(body.tip, body.payload_position(1.0), body.outward)
    bare, payload = body.properties, payload | shifted
    tensor = (
        present(bare.tensor[UPPER]) | (np.outer(payload, payload) | np.eye(3, dtype=bool))[UPPER]
    )
    varies = [*axis, *present(offset), True, *(present(bare.moment) | payload), *tensor]
    pattern = [None if entry else 0.0 for entry in varies]
    if axis.sum() == 1:
        pattern[:3] = [float(round(part)) for part in body.axis]
    return tuple(pattern), [*body.axis, *offset.tolist()]
