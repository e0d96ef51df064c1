"""A controller that answers states one at a time, as they come. It knows nothing of ROS."""

import time
from collections.abc import Mapping, Sequence

import numpy as np

from clock_control.build import build_control
from clock_control.law.interpreter import Interpreter
from clock_control.law.records import gain_objects, gain_records, memory_objects, memory_records
from clock_control.maths.control import limit_command, observe
from clock_control.references.signals import Signal
from clock_control.references.trajectory import NOT_YET, Playback
from clock_control.trajectories.table import fill_table
from clock_core.machine.machine import Machine
from clock_core.settings.schema import REFERENCES, TIMEKEEPERS
from clock_core.settings.values import Settings

UNIX_STAMPS = 10**18  # ns; a stamp after 2001 is a date, not a simulator's time
NEW_RUN = 10**9  # ns; a stamp this far before the last is a restarted simulator's or driver's


def shows_time(signal: Signal) -> bool:
    """Is it a hand's reference, whose `offset` corrects the dial and is no position to hold?"""
    return REFERENCES[signal.reference] in TIMEKEEPERS and signal.revolution > 0


class Controller:
    """It drives the coordinates with the indices in `own`; by default all."""

    def __init__(self, settings: Settings, machine: Machine, own: Sequence[int] = ()) -> None:
        self.machine, self.law = machine, settings.law
        self.own = list(own or range(len(machine.coordinates)))
        self.names = [coordinate.name for coordinate in machine.coordinates]
        self.control = build_control(settings, machine)
        self._own_trajectory = self.control.playback, self.control.points
        self.duration_ns = 0  # of the trajectory that `follow` was last given
        self.changed = False  # since the last answer, in its gains or its targets
        # On hardware, by coordinate: the stamp of its first state, and the positions then by slot.
        self._epochs: dict[int, int] = {}
        self._found: dict[int, list[float]] = {}
        self._initial_memory = memory_records(self.law, self.names, machine.names)
        self._memory = memory_objects(self.law, self._initial_memory)
        self.serve(self.own)
        self.change(settings)

    def needs(self, i: int) -> set[int]:
        """The slots whose positions it takes to answer for a coordinate."""
        trackers, signals = self.control.trackers, self.control.signals
        slots = {
            s
            for k in self._seen_with(i)
            for s in (trackers[k].slot, signals[k].slot, signals[k].balance)
        }
        if neighbours := self.law.traits.neighbours:
            slots |= {int(self._initial_memory[field][i]) for field in neighbours(self.names[i])}
        return slots - {-1}

    def serve(self, indices: Sequence[int]) -> None:
        """Answer for these of its coordinates from now on."""
        self.served = list(indices)
        self._observed = sorted({k for i in indices for k in self._seen_with(i)})
        self._interpreter = Interpreter(self.law, self.control.model, self.served)

    def change(self, settings: Settings) -> None:
        """Take new gains, limits and references. The memory stays."""
        before = self.control
        kept = {name: getattr(before, name) for name in ("trackers", "playback", "points")}
        self.control = build_control(settings, self.machine)._replace(**kept)
        self.changed = True
        self.control.references[:] = before.references
        self.control.model.measured[:] = before.model.measured
        for tracker, old, new in zip(
            before.trackers, before.signals, self.control.signals, strict=True
        ):
            if old.start_time != new.start_time:
                tracker.beats = -1  # an escapement that has drifted is set to the new time too
        self._auto_offsets = {
            i: signal.offset
            for i, signal in enumerate(self.control.signals)
            if settings.of(self.machine.names[signal.slot])["offset"] is None
            and not (signal.tracks_velocity or signal.is_command or shows_time(signal))
        }
        self._set_offsets()
        own = set(self.own)
        for joint in self.control.model.joints:
            joint.driven = joint.driven and joint.index in own
        self._gains = gain_objects(self.law, gain_records(self.law, settings, self.names))
        self.serve(self.served)

    def override(self, targets: Mapping[str, tuple[float, float]]) -> None:
        """Give these joints a position and a velocity to aim at. An empty mapping restores all."""
        self.changed = True
        if not targets:
            self._use_trajectory(*self._own_trajectory)
        for tracker, coordinate in zip(
            self.control.trackers, self.machine.coordinates, strict=True
        ):
            tracker.overridden = tracker.overridden and bool(targets)
            for joint in coordinate.joints:
                if target := targets.get(self.machine.names[joint.slot]):
                    tracker.overridden = True
                    tracker.override_position = (target[0] - joint.offset) / joint.ratio
                    tracker.override_velocity = target[1] / joint.ratio

    def follow(self, points: Mapping[int, np.ndarray], start: int) -> None:
        """Replace the trajectory. A joint that only the old one moved stops where it is."""
        self.hold()
        robot = self.machine.robot
        blanks = [
            Playback(start=start, wraps=robot.joints[n].type == "continuous") for n in self.names
        ]
        self._use_trajectory(*fill_table(points, blanks))
        for i, rows in points.items():
            self.control.trackers[i].overridden, self.duration_ns = False, round(rows[-1, 0])

    def follows_message(self) -> bool:
        """Has it taken up a trajectory that `follow` gave it?"""
        playback = self.control.playback
        return playback is not self._own_trajectory[0] and any(p.began != NOT_YET for p in playback)

    def hold(self) -> None:
        """Stop the joints that follow a trajectory where they are."""
        for tracker, playback in zip(self.control.trackers, self.control.playback, strict=True):
            if playback.last > playback.first and not tracker.overridden and tracker.stamp >= 0:
                tracker.overridden, self.changed = True, True
                tracker.override_position, tracker.override_velocity = tracker.position, 0.0

    def _use_trajectory(self, playback: Sequence[Playback], points: Sequence[float]) -> None:
        self.control, self.changed = self.control._replace(playback=playback, points=points), True

    def answer(self, stamp: int, epoch: int | None, efforts: Sequence[float]) -> list[float]:
        """The commands for the positions in `control.model.measured`. `efforts` is by slot too.

        `epoch` is the stamp at which the simulator started or was last reset. It is None for
        hardware, where each coordinate starts at its first state, from the position found then.
        """
        control, whole = self.control, self.law.whole_machine
        for i in self._observed:
            if epoch is not None and i in self._found:
                del self._found[i]
                self._start_again(i)
            start = self._epoch_on_hardware(i, stamp) if epoch is None else epoch
            observe(control, i, stamp, start, efforts[control.trackers[i].slot])
            if control.model.joints[i].first:
                at = 0 if whole else i
                [self._memory[at]] = memory_objects(self.law, self._initial_memory[at : at + 1])
        self._interpreter(control.model, self._gains, self._memory)
        self.changed = False
        return [limit_command(control, i) for i in self.served]

    def _epoch_on_hardware(self, i: int, stamp: int) -> int:
        if i not in self._found or is_new_run(self.control.trackers[i].stamp, stamp):
            self._epochs[i], self._found[i] = stamp, list(self.control.model.measured)
            self._start_again(i)
        self._epochs[i] = min(self._epochs[i], stamp)  # states may come out of order
        return self._epochs[i]

    def _start_again(self, i: int) -> None:
        self.control.trackers[i].stamp = -1  # which makes the next state its first
        self._set_offsets()

    def _set_offsets(self) -> None:
        """Resolve `offset:=auto` for the references that are positions."""
        for i, home in self._auto_offsets.items():
            signal, found = self.control.signals[i], self._found.get(i)
            if found is None:
                signal.offset = home
            elif signal.cos_bend != 1.0:  # the law aims the joint behind a Hooke's joint
                signal.offset = found[signal.slot]
            else:
                motor = found[self.control.trackers[i].slot]
                signal.offset = signal.ratio * motor + signal.ratio_offset

    def _seen_with(self, i: int) -> Sequence[int]:
        if self.law.whole_machine:
            return range(len(self.names))
        return self.machine.mechanisms[self.control.model.dynamics.coordinates[i].mechanism]


class Stamps:
    """The simulator's epochs."""

    def __init__(self) -> None:
        self.announced_epoch = 0  # it comes ahead of its state
        self._epoch = 0

    def epoch_at(self, stamp: int) -> int:
        """The stamp of the start, or of the last reset before this stamp."""
        if self.announced_epoch <= stamp:
            self._epoch = self.announced_epoch
        return self._epoch if self._epoch <= stamp else 0


def is_new_run(last: int, stamp: int) -> bool:
    """Did time start again between two states, or change to or from Unix time?"""
    return stamp < last - NEW_RUN or (stamp >= UNIX_STAMPS) != (last >= UNIX_STAMPS)


def start_of_day(stamp: int, start_time: float, started_at: float | None) -> float:
    """The time of day [s] at stamp 0 that makes the hands show local time at this stamp.

    `started_at` is the Unix time at stamp 0, or None if `start_time` was chosen and so stands.
    """
    if stamp >= UNIX_STAMPS:
        return _utc_offset(stamp // 10**9)
    if started_at is None:
        return start_time
    return start_time + _utc_offset(started_at + stamp / 1e9) - _utc_offset(started_at)


def _utc_offset(unix_time: float) -> float:
    return float(time.localtime(unix_time).tm_gmtoff)
