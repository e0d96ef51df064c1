"""The columns of a trace, and one row of it."""

from collections.abc import Iterable, MutableSequence, Sequence
from dataclasses import dataclass

from clock_sim.maths.plant import Plant

COLUMNS = ("reference", "position", "velocity", "measured", "effort")  # of each joint
PER_JOINT = len(COLUMNS)
VOLTAGE, CURRENT, TARGET = range(3)


@dataclass(slots=True)
class Extra:
    """A column that only some joints have."""

    kind: int
    slot: int
    coordinate: int


def row_width(plant: Plant, extras: Sequence[Extra]) -> int:
    return 1 + PER_JOINT * len(plant.sensors) + len(extras)


def write_row(
    rows: MutableSequence[float],
    at: int,
    time: float,
    plant: Plant,
    references: Sequence[float],
    extras: Sequence[Extra] = (),
) -> None:
    """A row of a trace: the state before the plant's last move, and the effort during it.

    `references` is a Control's, so it has two entries for each joint.
    """
    rows[at], count = time, len(plant.sensors)
    for slot in range(count):
        sensor, column = plant.sensors[slot], at + 1 + PER_JOINT * slot
        rows[column] = references[slot]
        rows[column + 1] = sensor.angle
        rows[column + 2] = sensor.velocity
        rows[column + 3] = sensor.measured
        rows[column + 4] = 0.0
    for coordinate in plant.coordinates:
        rows[at + PER_JOINT * (plant.joints[coordinate.first].slot + 1)] = coordinate.effort
    column = at + 1 + PER_JOINT * count
    for extra in extras:
        coordinate = plant.coordinates[extra.coordinate]
        if extra.kind == TARGET:
            rows[column] = references[count + extra.slot]
        else:
            rows[column] = coordinate.voltage if extra.kind == VOLTAGE else coordinate.current
        column += 1


def column_names(joints: Iterable[str], extra: Iterable[str] = ()) -> list[str]:
    """The time, five columns per joint, then any that only some joints have."""
    return ["time", *(f"{joint}.{column}" for joint in joints for column in COLUMNS), *extra]
