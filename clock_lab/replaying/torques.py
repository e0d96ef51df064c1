"""The torques that a coupled mechanism's model needs for a logged motion (inverse dynamics)."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from clock_core.machine.bodies import Body, Mass
from clock_core.machine.equations import UPPER, rigid_body_source
from clock_core.machine.machine import Machine, tree_of, without_weight
from clock_core.maths import layout
from clock_core.maths.drive import gear_drag, steady_torque
from clock_core.maths.mechanics import loads, transmit
from clock_core.settings.values import Settings
from clock_lab.logs.motion import LoggedCommand, LoggedMotion, windows

SMOOTHING = 0.05  # s between the windows over which torques are compared
MASS_PARAMETERS = 10  # the last of a body's parameters: its mass, moment and tensor
CHUNK = 2000  # samples at a time, since the code keeps thousands of values for each


def torque_pairs(
    machine: Machine,
    settings: Settings,
    group: list[int],
    motions: Sequence[LoggedMotion],
    inputs: Mapping[int, tuple[LoggedCommand, np.ndarray]],
) -> dict[int, np.ndarray]:
    """The logged and the predicted torque of some coordinates, smoothed, as two rows.

    `inputs` gives each one's motor input, and which samples count. Those at rest do not, since
    friction may then have any value.
    """
    bodies, pairs = RigidBodies(machine, group, motions), {}
    rigid, _ = bodies.torques({b: machine.loaded(machine.bodies.index(b)) for b in bodies.bodies})
    for i, (logged, counts) in inputs.items():
        coordinate, motion = machine.coordinates[i], motions[group.index(i)]
        drive, values = coordinate.drive, settings.of(coordinate.name)
        given: Any = logged.impulse(motion, values["command_delay"])
        given = steady_torque(drive, given, motion.speed_impulse)
        joints = [without_weight(joint) for joint in coordinate.joints]
        states = zip(
            *(x.tolist() for x in (motion.angle, motion.speed, np.sign(motion.speed))), strict=True
        )
        own = np.array([sum(loads(joints, *state)[2:]) for state in states])
        own -= values["disturbance"] if values["disturbance_duration"] == np.inf else 0.0
        needed = rigid[group.index(i)] + motion.impulse(own)
        needed += drive.rotor_inertia * motion.acceleration_impulse
        needed += gear_drag(drive, given) * np.sign(motion.speed)
        means = windows(motion, counts & ~motion.resting, max(2, round(SMOOTHING / motion.step)))
        pairs[i] = np.array([means @ given, means @ needed])
    return pairs


class RigidBodies:
    """The torques that a mechanism's bodies take over a log, for any mass properties.

    The plant's own generated equations do the work, run on arrays of samples.
    """

    def __init__(self, machine: Machine, group: list[int], motions: Sequence[LoggedMotion]) -> None:
        """`motions` are those of the coordinates in `group`, at the same times."""
        tree, self._motions = tree_of(machine, group), motions
        given = iter(tree.parameters)
        self._gravity = [next(given), next(given)]
        self._geometry, shape = [], []  # with every mass parameter as an input, even where it is 0
        for body in tree.shape:
            values = [next(given) if fixed is None else None for fixed in body.parameters]
            self._geometry.append([x for x in values[:-MASS_PARAMETERS] if x is not None])
            shape.append(
                body._replace(
                    parameters=body.parameters[:-MASS_PARAMETERS] + (None,) * MASS_PARAMETERS
                )
            )
        code: dict[str, Any] = {"math": np}
        exec(rigid_body_source(tuple(shape)), code)
        self._run = code["run"]

        self._work: dict[int, np.ndarray] = {}
        self._blocks, by_block = list[int](), dict[int, Body]()
        for i, motion in zip(group, motions, strict=True):
            self._blocks.append(len(by_block) * layout.BLOCK)
            self._work[self._blocks[-1] + layout.VELOCITY] = motion.speed
            for joint in machine.coordinates[i].joints:
                block = len(by_block) * layout.BLOCK
                by_block[block] = machine.bodies[joint.slot]
                moved = np.transpose([transmit(joint, angle) for angle in motion.angle.tolist()])
                fields = layout.POSITION, layout.RATIO, layout.SLOPE
                self._work.update(zip((block + field for field in fields), moved, strict=True))
        self.bodies = [by_block[body.block] for body in shape]

    def torques(self, masses: Mapping[Body, Mass]) -> tuple[np.ndarray, np.ndarray]:
        """Each coordinate's impulses, and the mass matrix's RMS, if only these bodies had mass."""
        inputs = list(self._gravity)
        for body, geometry in zip(self.bodies, self._geometry, strict=True):
            mass, moment, tensor = masses.get(body, (0.0, np.zeros(3), np.zeros((3, 3))))
            inputs += [*geometry, mass, *moment, *tensor[UPPER]]
        count, size = len(self._motions), len(self._motions[0].time)
        accelerations = np.array([motion.acceleration_impulse for motion in self._motions])
        (smooth, inertial), squares = np.zeros((2, count, size)), np.zeros((count, count))
        for first in range(0, size, CHUNK):
            rows = slice(first, first + CHUNK)
            work = {at: values[rows] for at, values in self._work.items()}
            self._run(inputs, work)
            for i, block in enumerate(self._blocks):
                smooth[i, rows] = work[block + layout.GRAVITY] + work[block + layout.CORIOLIS]
                at = len(self.bodies) * layout.BLOCK
                entries = [work[at + layout.triangle(i, k)] for k in range(count)]
                inertial[i, rows] = sum(
                    m * a for m, a in zip(entries, accelerations[:, rows], strict=True)
                )
                squares[i] += [
                    np.sum(np.broadcast_to(m, smooth[i, rows].shape) ** 2) for m in entries
                ]
        impulses = [motion.impulse(s) for motion, s in zip(self._motions, smooth, strict=True)]
        return impulses + inertial, np.sqrt(squares / size)
