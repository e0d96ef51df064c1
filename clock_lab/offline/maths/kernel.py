"""The offline loop: the nodes' own functions, in the nodes' order, with no topics between."""

from collections.abc import MutableSequence, Sequence

from clock_bringup.maths.rows import read_sensors, write_row
from clock_control.maths.control import Control, control_axis
from clock_control.maths.laws import Gains
from clock_control.references.signals import Shape
from clock_lab.traces.maths.scoring import Score, add_sample
from clock_sim.maths.plant import Plant, move, restart, sense


def run_batch(
    plant: Plant,
    control: Control,
    gains: Sequence[Sequence[Gains]],
    shapes: Sequence[Sequence[Shape]],
    seeds: Sequence[int],
    ticks: tuple[int, int],
    period_ns: int,
    scores: Sequence[Sequence[Score]],
    rows: MutableSequence[float],
) -> tuple[int, int]:
    """Run once for each seed, with its gains and shapes. Fill `scores` and `rows` unless empty.

    `ticks` is a range of periods; a single run can go on from where the last call left it.
    Return the axis and the period of the last runaway, or (−1, −1). Such a run has no samples.
    """
    failure = (-1, -1)
    for run in range(len(seeds)):
        own = Control(
            control.loops,
            gains[run],
            shapes[run],
            control.joints,
            control.measured,
            control.references,
        )
        if ticks[0] == 0:
            for loop in own.loops:
                loop.stamp = -1
            for sensor in plant.sensors:
                sensor.seed = seeds[run]
            restart(plant)
        for tick in range(ticks[0], ticks[1]):
            stamp = tick * period_ns
            sense(plant, tick)
            read_sensors(plant, own)
            for i in range(len(plant.coordinates)):
                plant.coordinates[i].command = control_axis(own, i, stamp, 0)
            runaway = move(plant, tick)
            if runaway >= 0:
                failure = (runaway, tick)
                for score in scores[run]:
                    score.samples = 0
                break
            if len(rows) > 0:
                write_row(
                    rows, tick * (1 + 5 * len(plant.sensors)), stamp / 1e9, plant, own.references
                )
            if len(scores[run]) > 0:
                _score(scores[run], stamp / 1e9, plant, own.references)
    return failure


def _score(scores: Sequence[Score], time: float, plant: Plant, references: Sequence[float]) -> None:
    for motor in plant.coordinates:
        for i in range(motor.first, motor.last):
            slot = plant.joints[i].slot
            effort = motor.effort if i == motor.first else 0.0
            add_sample(scores[slot], time, references[slot], plant.sensors[slot].angle, effort)
