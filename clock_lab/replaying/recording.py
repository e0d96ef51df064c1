"""Prepares a log for an experiment: what drives each joint, on which periods, and from where.

Where the log has a goal and the experiment closes a loop, the whole log runs under that loop.
Otherwise its commands drive the plant, which drifts, and so restarts from the log every horizon.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from clock_bringup.experiment.experiment import Experiment
from clock_control.law.loading import NO_LAW
from clock_core.errors import InputError
from clock_core.machine.machine import Coordinate
from clock_lab.logs.cleaning import filled
from clock_lab.logs.motion import MIN_SAMPLES, LoggedMotion
from clock_lab.logs.settings import match_joints
from clock_lab.metrics.trace import Trace
from clock_lab.simulation.kernel import ANGLE, COMMAND, CUE_SIZE, GOAL, GOAL_SPEED, SPEED
from clock_lab.simulation.simulate import MAX_NUMBERS, references_at, run_rows

LONE_HORIZON, COUPLED_HORIZON = 1.0, 0.1  # s
FEWEST_ROWS = 4  # in a horizon
FIRST_SAMPLES = 4  # that give the speed at the start
EVEN = 0.02  # rows that lie within this share of a step from an even grid are on it
FINER = 8  # periods to a row, where they do not
GAP = 1.0  # s; under a closed loop, a goal is held through any shorter gap
# A replay compares the model with the log's noise, so it adds none of its own.
NO_NOISE = dict.fromkeys(
    ("sensor_noise", "encoder_resolution", "encoder_counts", "initial_spread"), 0
)
Spans = Mapping[str, Sequence[Sequence[float]]]  # by joint, in s from the log's first row


class Source(NamedTuple):
    """What drives a coordinate, with a value for each row of the log."""

    cue: int  # GOAL for a law, or COMMAND for the drive
    values: np.ndarray
    is_closed: bool
    drive: str = ""  # the drive that takes this command, if the experiment's does not


class Recording:
    """A log, ready to run through an experiment and through others like it.

    Attributes:
        experiment: the one given, as the replay runs it.
        joints: the model's names of the joints that are compared; the columns of the next two.
        angles: as logged, a row for each of the log's; NaN where a sample is missing or left out.
        segments: of the same shape; which restart each sample follows.
        script: for the offline loop.
        restarts: the period in which each segment begins, by coordinate.
    """

    def __init__(
        self,
        log: Trace,
        experiment: Experiment,
        horizon: float | None = None,
        use_law: bool = True,
        left_out: Spans | None = None,
    ) -> None:
        """Without `use_law`, a named law runs only where the log has no commands."""
        machine = experiment.machine
        self.log = log
        self.names = match_joints(log.joints, machine.names)  # the log's, by the model's
        self.joints = [name for name in machine.names if name in self.names]
        self.time = log["time"] - log["time"][0]
        self.angles = np.column_stack([self._column(name, "measured") for name in self.joints])
        if (~np.isnan(self.angles)).sum(axis=0).min() < MIN_SAMPLES:
            raise InputError(f"the log has too few rows: a replay needs at least {MIN_SAMPLES}")
        logged = {i: c for i, c in enumerate(machine.coordinates) if c.name in self.names}
        self.sources = {i: self._source(experiment, c, use_law) for i, c in logged.items()}
        self.has_law = any(source.cue == GOAL for source in self.sources.values())
        self.open_groups = [group for group in machine.mechanisms if self._is_open(group)]
        self._check_coupled(experiment)
        self.motions = {name: self._motion(k) for k, name in enumerate(self.joints)}

        times, gaps, step = self._without_gaps()
        period = self._period(experiment, times, step)
        self.ticks = times / period
        near = np.abs(self.ticks - self.ticks.round()) < EVEN
        self.ticks[near] = self.ticks[near].round()
        self.experiment = experiment.replace(**self._layer(experiment, period))
        shape = self.experiment.periods + 1, len(machine.coordinates), CUE_SIZE
        if math.prod(shape) > MAX_NUMBERS // 4:
            raise InputError(f"the log is over the limit, at {shape[0]:,} periods; use --window")
        self.script, self.segments = np.full(shape, np.nan), np.zeros(self.angles.shape, int)
        self.restarts: dict[int, np.ndarray] = {}
        self._add_sources()
        for group in machine.mechanisms:
            if not self.sources.keys().isdisjoint(group):
                self._add_restarts(group, gaps, horizon, left_out or {})
        self._columns = [self.experiment.columns.index(f"{name}.measured") for name in self.joints]

    def replayed(self, experiment: Experiment, script: np.ndarray | None = None) -> np.ndarray:
        """The sensed angles, like `angles`. `experiment` differs from ours only in numbers."""
        rows, _ = run_rows(experiment, True, self.script if script is None else script)
        return self.at_rows(rows[:, self._columns])

    def at_rows(self, table: np.ndarray) -> np.ndarray:
        """A table with a row for each period, at the times of the log's rows."""
        index = self.ticks.astype(int)
        share = (self.ticks - index)[:, None]
        return (
            table[index] + share * (table[index + 1] - table[index])
            if share.any()
            else table[index]
        )

    def goal(self, joint: str) -> np.ndarray | None:
        """The angle that a closed loop was sent toward, in each row."""
        source = self.sources.get(self.coordinate_of(joint))
        is_angle = source and source.is_closed and not self._is_speed(joint, source)
        return source.values if source and is_angle else None

    def coordinate_of(self, joint: str) -> int:
        """The index of the coordinate that moves a joint."""
        machine = self.experiment.machine
        slot = machine.names.index(joint)
        return next(
            i for i, c in enumerate(machine.coordinates) if slot in (j.slot for j in c.joints)
        )

    def _column(self, joint: str, quantity: str) -> Any:
        """A column of the log, or None if it is absent or blank."""
        values = self.log.get(f"{self.names[joint]}.{quantity}")
        return None if values is None or np.isnan(values).all() else values

    def _source(self, experiment: Experiment, coordinate: Coordinate, use_law: bool) -> Source:
        info, name = coordinate.info, coordinate.name
        if not info.input_limit:
            return Source(COMMAND, np.zeros(len(self.time)), False)
        reference, input = (
            self._column(name, "reference"),
            self._column(name, info.drive.input_column),
        )
        effort, goal = self._column(name, "effort"), self._column(name, "command")
        has_command = (goal if info.is_servo else effort if input is None else input) is not None
        if reference is not None and names_law(experiment) and (use_law or not has_command):
            return Source(GOAL, filled(reference), True)
        if info.is_servo and goal is not None:
            return Source(COMMAND, goal, True)
        if info.is_servo and reference is not None:
            is_speed, goal = self.log.info[self.names[name]].tracks_speed, filled(reference)
            if info.interface == "velocity":
                return Source(COMMAND, goal if is_speed else _slope(self.time, goal), True)
            if not is_speed:
                return Source(COMMAND, goal, True)
        if input is not None:
            return Source(COMMAND, filled(input), False, info.drive.name * info.is_servo)
        if effort is not None:
            return Source(COMMAND, filled(effort), False, "torque")
        if self._column(name, "voltage") is not None:
            raise InputError(f"the log has volts for {name}; give drive:=voltage and its motor")
        if reference is not None:
            raise InputError(
                f"the log has goals for {name} and no torques; say what followed them, with "
                "drive:=position or a controller:="
            )
        raise InputError(
            f"the log has neither goals nor torques for {name}; if it swung freely, set "
            f"{name}.motor_torque:=0"
        )

    def _is_speed(self, joint: str, source: Source) -> bool:
        if source.cue == GOAL:
            return self.log.info[self.names[joint]].tracks_speed
        coordinate = self.experiment.machine.coordinates[self.coordinate_of(joint)]
        return coordinate.info.interface == "velocity"

    def _is_open(self, group: list[int]) -> bool:
        """True for a logged mechanism in which a motor, or every joint, is under no loop."""
        sources = [self.sources[i] for i in group if i in self.sources]
        is_pushed = any(not source.is_closed and source.values.any() for source in sources)
        return bool(sources) and (is_pushed or not any(source.is_closed for source in sources))

    def _check_coupled(self, experiment: Experiment) -> None:
        coordinates = experiment.machine.coordinates
        if not self.sources:
            raise InputError(f"the log lacks {coordinates[0].name}, which moves its joints")
        for group in experiment.machine.mechanisms:
            lacking = [coordinates[i] for i in group if i not in self.sources]
            if len(lacking) < len(group) and (driven := [c.name for c in lacking if c.input_limit]):
                raise lacking_joints(driven)

    def _motion(self, k: int) -> LoggedMotion:
        known = ~np.isnan(self.angles[:, k])
        return LoggedMotion(self.time[known], self.angles[known, k])

    def _without_gaps(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The rows' times with each gap closed up, the rows after a gap, and the usual step."""
        steps = np.diff(self.time)
        step = min(motion.step for motion in self.motions.values())
        longest = 8 * max(motion.step for motion in self.motions.values())
        gaps = steps > (longest if self.open_groups else max(longest, GAP))
        times = self.time - np.append(0.0, np.where(gaps, steps - step, 0.0).cumsum())
        return times, np.append(False, gaps), step

    def _period(self, experiment: Experiment, times: np.ndarray, step: float) -> float:
        """A law's own, or else one on which the rows lie."""
        if self.has_law and "period" in experiment.chosen.given:
            return experiment.machine.period
        even = times[-1] / max(np.round(np.diff(times) / step).sum(), 1)
        is_even = np.abs(times / even - np.round(times / even)).max() < EVEN
        period = even if is_even else step if self.has_law else step / FINER
        return min(max(round(period, 9), 1e-5), 10.0)

    def _layer(self, experiment: Experiment, period: float) -> dict[str, Any]:
        layer: dict[str, Any] = NO_NOISE | {"period": period}
        layer["duration"] = (math.floor(self.ticks[-1]) + 1) * period
        if not self.has_law:
            layer |= {"controller": NO_LAW, "controller_model": "", "trajectory": ""}
        for i, coordinate in enumerate(experiment.machine.coordinates):
            name, source = coordinate.name, self.sources.get(i)
            if coordinate.info.is_servo:
                layer[f"{name}.drive_period"] = coordinate.drive.loop_period
            if source and source.drive:
                layer[f"{name}.drive"] = source.drive
            if source and not source.is_closed and self.log.simulated:
                layer[f"{name}.command_delay"] = 0.0  # a trace has each input as it acted
        return layer

    def _add_sources(self) -> None:
        """Each period gets the latest row's value."""
        periods = np.arange(len(self.script))
        latest = np.maximum(np.searchsorted(self.ticks.round(), periods, "right") - 1, 0)
        own = self._own_references() if self.has_law else None
        for i, source in self.sources.items():
            coordinate, cues = self.experiment.machine.coordinates[i], self.script[:, i]
            if source.cue == COMMAND:
                cues[:, COMMAND] = source.values[latest]
            elif own is not None and np.allclose(
                own[:, coordinate.joints[0].slot], source.values, 0, 1e-9
            ):
                continue  # the law then has the reference's exact speed and acceleration too
            elif self._is_speed(coordinate.name, source):
                cues[:, GOAL_SPEED] = speeds = source.values[latest]
                start = self.motions[coordinate.name].angle[0]
                cues[:, GOAL] = start + (speeds.cumsum() - speeds) * self.experiment.machine.period
            else:
                cues[:, GOAL] = source.values[latest]
                cues[:, GOAL_SPEED] = _slope(self.time, source.values)[latest]

    def _own_references(self) -> np.ndarray:
        names = self.experiment.machine.names
        measured = np.zeros((len(self.time), len(names)))
        for name, angle in zip(self.joints, self.angles.T, strict=True):
            measured[:, names.index(name)] = np.nan_to_num(filled(angle))
        return references_at(self.experiment, self.ticks * self.experiment.machine.period, measured)

    def _add_restarts(
        self, group: list[int], gaps: np.ndarray, horizon: float | None, left_out: Spans
    ) -> None:
        coordinates = self.experiment.machine.coordinates
        columns = [k for k, name in enumerate(self.joints) if self.coordinate_of(name) in group]
        begins, skipped = gaps.copy(), np.zeros(len(self.time), bool)
        for k in columns:
            motion = self.motions[self.joints[k]]
            for start, end in left_out.get(self.names[self.joints[k]], ()):
                skipped |= (start <= self.time) & (self.time <= end)
            if group in self.open_groups:  # also after a jump, such as a reset makes
                begins[np.searchsorted(self.time, motion.time[motion.elapsed == 0])] = True
        if group in self.open_groups:
            length = horizon or (COUPLED_HORIZON if coordinates[group[0]].coupled else LONE_HORIZON)
            length = max(length, FEWEST_ROWS * motion.step)
            begins[1:] |= np.diff(np.floor(self.time / length + 1e-6)) > 0
        begins[1:] |= skipped[:-1] & ~skipped[1:]
        begins[0] = True
        rows = np.flatnonzero(begins)
        ticks = self.ticks[rows].astype(int)
        early = (self.ticks[rows] - ticks) * self.experiment.machine.period
        for i in self.sources.keys() & group:
            self.restarts[i] = ticks
            angle, speed = self._state(coordinates[i].name, rows)
            self.script[ticks, i, ANGLE], self.script[ticks, i, SPEED] = (
                angle - early * speed,
                speed,
            )
        self.segments[:, columns] = begins.cumsum()[:, None] - 1
        self.angles[np.ix_(skipped, np.array(columns))] = np.nan

    def _state(self, joint: str, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A joint's angle and speed in some rows. Only a trace with no noise has a true speed."""
        motion, time = self.motions[joint], self.time[rows]
        angle, speed = np.interp(time, motion.time, motion.angle), self._column(joint, "velocity")
        sensed, true = self._column(joint, "measured"), self._column(joint, "position")
        if self.log.simulated and speed is not None and np.array_equal(sensed, true):
            return angle, speed[rows]
        speeds = np.interp(time, motion.time, motion.speed)
        # A log that opens with a steady goal opens with a step, from rest.
        goal = self.goal(joint)
        is_step = goal is not None and np.ptp(goal[:FIRST_SAMPLES]) == 0
        speeds[time <= motion.time[0]] = 0.0 if is_step else _first_speed(motion)
        return angle, speeds


def names_law(experiment: Experiment) -> bool:
    """True if the settings choose a law that closes a loop."""
    law = experiment.law
    is_loop = law.name != NO_LAW and not law.traits.reference_is_command
    return is_loop and "controller" in experiment.chosen.given


def lacking_joints(names: Sequence[str]) -> InputError:
    return InputError(
        f"the log lacks {', '.join(names)}, which the model couples to its joints; "
        f"say where each stood, as in {names[0]}.locked:=0"
    )


def _first_speed(motion: LoggedMotion) -> float:
    """The speed at the first sample, from a parabola through a few; 0 unless they show motion."""
    time = motion.time[:FIRST_SAMPLES] - motion.time[0]
    weights = np.linalg.pinv(np.vander(time, 3))[1]
    speed = float(weights @ motion.angle[:FIRST_SAMPLES])
    moves = (motion.angle[1] - motion.angle[0]) * np.sign(speed) > 3 * motion.noise
    return speed if moves and abs(speed) > 3 * motion.noise * np.linalg.norm(weights) else 0.0


def _slope(time: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """A goal's speed: the gentler of the slopes on either side of a row, so a step has none."""
    slopes = np.pad(np.diff(goal) / np.diff(time), 1)
    before, after = slopes[:-1], slopes[1:]
    return np.where(before * after > 0, np.where(abs(before) < abs(after), before, after), 0.0)
