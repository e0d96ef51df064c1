"""Sorts incoming efforts onto motors, and knows which joints still owe an answer."""

import math
from collections.abc import Callable, Sequence

from clock_core.model.machine import Machine
from clock_sim.maths.motor import CoordinateState

Origin = tuple[str, int | None]  # a command's topic, and its number in its publisher's sequence


class Commands:
    """A bad command is dropped, but it still counts as an answer, so lockstep goes ahead."""

    def __init__(
        self, machine: Machine, motors: Sequence[CoordinateState], warn: Callable[[str, str], None]
    ) -> None:
        self._motors, self._warn = motors, warn
        self._index = {drive.name: i for i, drive in enumerate(machine.coordinates)}
        self._published = [*machine.names, *machine.locked]
        self._known = set(self._published)
        self._ticks: list[int | None] = [None] * len(motors)  # of each motor's last good command
        self._origins: list[Origin] = [("", None)] * len(motors)
        self._tick = 0
        self.driven = [name for name, i in self._index.items() if motors[i].effort_limit > 0]
        self.awaited = set(self.driven)
        self.dropped = self.missed = 0
        self.saturated = dict.fromkeys(self._index, 0)  # periods at the limit
        self.contested: tuple[str, str] | None = None  # a joint with two masters, and a topic

    def drop(self, topic: str, reason: str) -> None:
        self.dropped += 1
        self._warn(f"dropped on {topic}", f"dropped a command on {topic}: {reason}")

    def take_array(self, efforts: Sequence[float], origin: Origin) -> None:
        """Efforts for the driven joints, or for all that joint_states lists, in its order."""
        for names in (self.driven, self._published):
            if len(efforts) == len(names):
                return self.take_named(names, efforts, origin)
        self.awaited.clear()
        wanted = f"{len(self.driven)} ({', '.join(self.driven)})"
        return self.drop(origin[0], f"it has {len(efforts)} efforts, not {wanted}")

    def take_named(self, names: Sequence[str], efforts: Sequence[float], origin: Origin) -> None:
        self.awaited.difference_update(names or self.driven)
        if not names or len(efforts) != len(names):
            return self.drop(origin[0], f"it has {len(names)} names and {len(efforts)} efforts")
        if not all(map(math.isfinite, efforts)):
            return self.drop(origin[0], "an effort is NaN or infinite")
        for name, effort in zip(names, efforts, strict=True):
            i = self._index.get(name)
            if i is not None:
                self._note_origin(i, name, origin)
                self._motors[i].command, self._ticks[i] = effort, self._tick
            elif name not in self._known:
                self._warn(
                    "unknown joint",
                    f"{origin[0]} names an unknown joint {name!r}; "
                    f"the driven joints are {', '.join(self.driven)}",
                )
        return None

    def _note_origin(self, i: int, name: str, origin: Origin) -> None:
        """One publisher's numbers rise, so a fall or a change of topic shows a second one."""
        (topic, number), (last_topic, last_number) = origin, self._origins[i]
        self._origins[i], last_tick = origin, self._ticks[i]
        if last_tick is None or self._tick - last_tick > 10 or not last_topic:
            return
        if topic != last_topic:
            self.contested = name, f"{last_topic} and {topic}"
        elif number is not None and last_number is not None and number <= last_number:
            self.contested = name, topic

    def note_stale(self, names: Sequence[str], origin: Origin) -> None:
        """An answer to an earlier state is not applied, but may show a second controller."""
        for name in names:
            if name in self._index:
                self._note_origin(self._index[name], name, origin)

    def forget_origins(self) -> None:
        self._origins = [("", None)] * len(self._motors)

    def close_period(self, timeout_periods: float) -> None:
        """Settle the commands that act in the coming period, and await the next ones."""
        for name, i in self._index.items():
            motor, last_tick = self._motors[i], self._ticks[i]
            if last_tick is not None and name in self.awaited:
                self.missed += 1
                if self._tick - last_tick >= timeout_periods:
                    if motor.command:
                        self._warn("timeout", f"no command for {name} lately; its torque is now 0")
                    motor.command, self._ticks[i] = 0.0, None
            if 0 < motor.effort_limit <= abs(motor.command):
                self.saturated[name] += 1
                if abs(motor.command) > motor.effort_limit:
                    self._warn(
                        "limited",
                        f"{name} was asked for {motor.command:g} N·m; "
                        f"its motor is limited to {motor.effort_limit:g}",
                    )
        self._tick += 1
        self.awaited = set(self.driven)

    def limits_changed(self) -> None:
        self.driven = [n for n, i in self._index.items() if self._motors[i].effort_limit > 0]
        self.awaited.intersection_update(self.driven)
