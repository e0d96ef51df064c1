"""The columns of a trace, and one row of it."""

from collections.abc import Collection, Iterable, MutableSequence, Sequence
from dataclasses import dataclass

from clock_core.compiling.records import Index
from clock_core.machine.joint_info import JointInfo
from clock_core.maths.drive import DRIVE_KINDS
from clock_core.model.dynamics import Machine
from clock_sim.maths.plant import Plant

COLUMNS = ("reference", "position", "velocity", "measured", "effort")  # of each joint
PER_JOINT = len(COLUMNS)
EXTRA_COLUMNS = ("voltage", "current", "target")  # of some joints
VOLTAGE, CURRENT, TARGET = range(len(EXTRA_COLUMNS))


@dataclass(slots=True)
class Extra:
    """A column that only some joints have."""

    kind: int
    slot: Index
    coordinate: Index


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
            rows[column] = coordinate.applied if extra.kind == VOLTAGE else coordinate.current
        column += 1


def extras_of(machine: Machine) -> list[Extra]:
    extras = []
    for i, coordinate in enumerate(machine.coordinates):
        for name in coordinate.info.drive.extra_columns:
            extras.append(Extra(EXTRA_COLUMNS.index(name), coordinate.joints[0].slot, i))
        if coordinate.info.tracks_speed:
            extras += [Extra(TARGET, joint.slot, i) for joint in coordinate.joints]
    return extras


def extra_columns_of(machine: Machine) -> list[str]:
    return [f"{machine.names[x.slot]}.{EXTRA_COLUMNS[x.kind]}" for x in extras_of(machine)]


def column_names(joints: Iterable[str], extra: Iterable[str] = ()) -> list[str]:
    """The time, five columns per joint, then any that only some joints have."""
    return ["time", *(f"{joint}.{column}" for joint in joints for column in COLUMNS), *extra]


def joint_info(name: str, columns: Collection[str]) -> JointInfo:
    """What a trace's columns say of a joint: its kind of drive, and what it tracks."""
    kinds = [kind for kind in DRIVE_KINDS if f"{name}.{kind.command_column}" in columns]
    return JointInfo(name, drive=kinds[-1], tracks_speed=f"{name}.target" in columns)
