"""The columns of a trace, and one row of it."""

from collections.abc import Iterable, MutableSequence, Sequence

from clock_control.maths.control import Control
from clock_sim.maths.plant import Plant

COLUMNS = ("reference", "position", "velocity", "measured", "effort")  # of each joint


def write_row(
    rows: MutableSequence[float], at: int, time: float, plant: Plant, references: Sequence[float]
) -> None:
    """A row of a trace: the state before the plant's last move, and the effort during it."""
    rows[at] = time
    for slot in range(len(plant.sensors)):
        sensor, column = plant.sensors[slot], at + 1 + 5 * slot
        rows[column] = references[slot]
        rows[column + 1] = sensor.angle
        rows[column + 2] = sensor.velocity
        rows[column + 3] = sensor.measured
        rows[column + 4] = 0.0
    for motor in plant.coordinates:
        rows[at + 5 + 5 * plant.joints[motor.first].slot] = motor.effort


def read_sensors(plant: Plant, control: Control) -> None:
    for slot in range(len(plant.sensors)):
        control.measured[slot] = plant.sensors[slot].measured


def column_names(joints: Iterable[str], extra: Iterable[str] = ()) -> list[str]:
    """The time, five columns per joint, then any that only some joints have."""
    return ["time", *(f"{joint}.{column}" for joint in joints for column in COLUMNS), *extra]
