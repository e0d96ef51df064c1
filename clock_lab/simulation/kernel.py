"""The offline loop: the nodes' own functions, in the nodes' order, with no topics between."""

import math
from collections.abc import MutableSequence, Sequence
from typing import Any, NamedTuple

from clock_bringup.experiment.trace_format import ExtraColumn, row_width, write_row
from clock_control.maths.control import Control, limit_command, observe
from clock_core.maths.routines import RAISED, bind, invoke
from clock_lab.metrics.scoring import Score, add_sample
from clock_sim.plant.period import Plant, move, put, restart, sense

COMPILED = True

FINISHED = -1
READINGS = ("position", "velocity", "effort", "reference")  # of each joint, for a user's own loop
# A script replays a log. For each period and coordinate it has these, or NaN to leave one alone:
# a target and its speed, a command, and the sensed angle and the speed from which to go on.
GOAL, GOAL_SPEED, COMMAND, ANGLE, SPEED = range(CUE_SIZE := 5)
Script = Sequence[Sequence[Sequence[float]]]


class Runs(NamedTuple):
    """What differs between the runs of a batch, with an entry for each."""

    gains: Sequence[Any]
    memory: Sequence[Any]
    seeds: Sequence[int]
    servo_gains: Sequence[Sequence[float]]  # kp, ki and kd of each coordinate; empty to keep them
    scores: Sequence[Sequence[Score]]  # by slot; empty if none are wanted
    outcomes: MutableSequence[int]  # FINISHED, RAISED by the law, or a coordinate that ran away


class LawSamples(NamedTuple):
    """What a compiled law took in and gave out in some periods, with an entry for each."""

    runs: Sequence[int]  # in order, and within a run in the order of `ticks`
    ticks: Sequence[int]
    taken: MutableSequence[bool]  # false if the run ended sooner
    joints: Sequence[MutableSequence[Any]]
    measured: Sequence[MutableSequence[float]]
    memory_before: Sequence[MutableSequence[int]]  # as bytes
    memory_after: Sequence[MutableSequence[int]]


def run_batch(
    plant: Plant,
    control: Control,
    law: Any,
    runs: Runs,
    samples: LawSamples,
    ticks: tuple[int, int],
    period_ns: int,
    rows: MutableSequence[float],
    extras: Sequence[ExtraColumn],
    script: Script,
) -> int:
    """Do each run, and fill `rows` unless it is empty. Return the period of the last failure.

    `ticks` is a range of periods; a single run can go on from where the last call left it. An
    empty `script` is none.
    """
    failed_at, width, k = -1, row_width(plant, extras), 0
    for run in range(len(runs.seeds)):
        bound = bind(law, (control.model, runs.gains[run], runs.memory[run]))
        scores, outcome = runs.scores[run], FINISHED
        if ticks[0] == 0:
            _start(plant, control, runs.seeds[run])
            _set_servo_gains(plant, runs.servo_gains[run])
        while k < len(samples.runs) and (samples.runs[k], samples.ticks[k]) < (run, ticks[0]):
            k += 1
        due = _due(samples, k, run)
        for tick in range(ticks[0], ticks[1]):
            stamp = tick * period_ns
            if tick == due:
                _copy(runs.memory[run], samples.memory_before[k])
            outcome = _period(plant, control, bound, script, tick, stamp)
            if tick == due:
                _copy(runs.memory[run], samples.memory_after[k])
                _copy(control.model.joints, samples.joints[k])
                _copy(control.model.measured, samples.measured[k])
                samples.taken[k] = outcome != RAISED
                k += 1
                due = _due(samples, k, run)
            if outcome != FINISHED:
                failed_at = tick
                break
            if len(rows) > 0:
                write_row(rows, tick * width, stamp / 1e9, plant, control.references, extras)
            if len(scores) > 0:
                _score(scores, stamp / 1e9, plant, control)
        runs.outcomes[run] = outcome
    return failed_at


def _due(samples: LawSamples, k: int, run: int) -> int:
    """The period of a sample, if it is one of this run's."""
    return samples.ticks[k] if k < len(samples.runs) and samples.runs[k] == run else -1


def _copy(source: Sequence[Any], target: MutableSequence[Any]) -> None:
    for i in range(len(source)):
        target[i] = source[i]


def _start(plant: Plant, control: Control, seed: int) -> None:
    for tracker in control.trackers:
        tracker.stamp = -1
    for sensor in plant.sensors:
        sensor.seed = seed
    restart(plant)


def _set_servo_gains(plant: Plant, gains: Sequence[float]) -> None:
    for i in range(len(gains) // 3):
        state = plant.coordinates[i]
        state.kp, state.ki, state.kd = gains[3 * i], gains[3 * i + 1], gains[3 * i + 2]


def _period(plant: Plant, control: Control, law: Any, script: Script, tick: int, stamp: int) -> int:
    """One period: sense, find the setpoints, run the law, limit its commands, and move."""
    if len(script) > 0:
        _take_cues(plant, control, script[tick])
    _sense_and_observe(plant, control, tick, stamp)
    if invoke(law) == RAISED:
        return RAISED
    for i in range(len(plant.coordinates)):
        plant.coordinates[i].command = limit_command(control, i)
        if len(script) > 0 and not math.isnan(script[tick][i][COMMAND]):
            plant.coordinates[i].command = script[tick][i][COMMAND]
    return move(plant, tick)


def _take_cues(plant: Plant, control: Control, cues: Sequence[Sequence[float]]) -> None:
    for i in range(len(cues)):
        cue, tracker = cues[i], control.trackers[i]
        tracker.overridden = not math.isnan(cue[GOAL])
        tracker.override_position, tracker.override_velocity = cue[GOAL], cue[GOAL_SPEED]
        if not math.isnan(cue[ANGLE]):
            put(plant, i, cue[ANGLE], cue[SPEED])


def _sense_and_observe(plant: Plant, control: Control, tick: int, stamp: int) -> None:
    sense(plant, tick)
    for slot in range(len(plant.sensors)):
        control.model.measured[slot] = plant.sensors[slot].measured
    for i in range(len(plant.coordinates)):
        observe(control, i, stamp, 0, plant.coordinates[i].effort)


def _score(scores: Sequence[Score], time: float, plant: Plant, control: Control) -> None:
    for i in range(len(plant.coordinates)):
        state, of_speed = plant.coordinates[i], control.signals[i].tracks_velocity
        for j in range(state.first, state.last):
            slot = plant.joints[j].slot
            value = plant.sensors[slot].velocity if of_speed else plant.sensors[slot].angle
            effort = state.applied if j == state.first else 0.0
            add_sample(scores[slot], time, control.references[slot], value, effort)


def begin_loop(plant: Plant, control: Control, seed: int, readings: MutableSequence[float]) -> None:
    """Start a run whose commands come from outside, and fill the first READINGS."""
    _start(plant, control, seed)
    _read(plant, control, 0, 0, readings)


def step_loop(
    plant: Plant,
    control: Control,
    commands: Sequence[float],
    tick: int,
    period_ns: int,
    readings: MutableSequence[float],
) -> int:
    """Finish a period under these commands, and begin the next. Return the outcome."""
    for i in range(len(plant.coordinates)):
        plant.coordinates[i].command = commands[i]
    outcome = move(plant, tick)
    if outcome == FINISHED:
        _read(plant, control, tick + 1, (tick + 1) * period_ns, readings)
    return outcome


def _read(
    plant: Plant, control: Control, tick: int, stamp: int, readings: MutableSequence[float]
) -> None:
    _sense_and_observe(plant, control, tick, stamp)
    count = len(plant.sensors)
    for slot in range(count):
        readings[slot] = plant.sensors[slot].measured
        readings[count + slot] = plant.sensors[slot].measured_velocity
        readings[2 * count + slot] = 0.0
        readings[3 * count + slot] = control.references[slot]
    for state in plant.coordinates:
        readings[2 * count + plant.joints[state.first].slot] = state.effort


def references_along(
    control: Control,
    stamps: Sequence[int],
    measured: Sequence[Sequence[float]],
    references: Sequence[MutableSequence[float]],
) -> None:
    for tracker in control.trackers:
        tracker.stamp = -1
    for row in range(len(stamps)):
        for slot in range(len(control.model.measured)):
            control.model.measured[slot] = measured[row][slot]
        for i in range(len(control.trackers)):
            observe(control, i, stamps[row], 0, 0.0)
        for slot in range(len(control.model.measured)):
            references[row][slot] = control.references[slot]
