"""Reads a rosbag2 recording as columns, which have the names that PlotJuggler would give them."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from clock_core.errors import InputError
from clock_lab.traces.bag_files import Message, read_messages
from clock_lab.traces.log_columns import choose_topic
from clock_lab.traces.log_names import Column

JOINT_STATE = "sensor_msgs/msg/JointState"
NUMBERS = [f"std_msgs/msg/Float{bits}{form}" for bits in (32, 64) for form in ("", "MultiArray")]
FIELDS = ("position", "velocity", "effort")


class BagLog:
    """A row for each message on one topic of joint states.

    The controller's reference, and topics of plain numbers such as commands, are fitted to those
    rows.
    """

    def __init__(self, path: Path, topic: str | None, given: Mapping[str, str]) -> None:
        self.columns: list[Column] = []
        self.skipped = 0  # messages
        self.notices: list[str] = []
        self.clock_times: set[int] = set()
        self._values: list[np.ndarray] = []

        recorded = set()

        def wanted(name: str, kind: str) -> bool:
            recorded.add(name)
            named = any(name in value for value in given.values())
            return kind == JOINT_STATE or (
                kind in NUMBERS and (named or Column(0, name).hint() == "effort")
            )

        topics: dict[str, list[Message]] = defaultdict(list)
        for message in read_messages(path, wanted, self.notices):
            topics[message.topic].append(message)
        offered = sorted(name for name, each in topics.items() if each[0].type == JOINT_STATE)
        if not offered:
            listing = ", ".join(sorted(recorded)[:12]) or "none"
            problem = f"it holds no {JOINT_STATE} messages (its topics: {listing})"
            raise InputError("; ".join([problem, *self.notices]))
        references = [name for name in offered if name.endswith("/reference")]
        states = choose_topic(
            offered if topic else [n for n in offered if n not in references] or offered, topic
        )
        stamps, arrivals = self._add_states(topics[states])
        for name, messages in topics.items():
            if name in references and name.rsplit("/", 2)[0] == states.rpartition("/")[0]:
                self._add_references(messages, stamps)
            elif name not in offered:
                self._add_numbers(messages, arrivals)

    def read(self, columns: Sequence[Column]) -> dict[int, np.ndarray]:
        return {column.place: self._values[column.place] for column in columns}

    def labels(self, column: Column) -> np.ndarray:
        return self._values[column.place].astype(str)

    def _add(self, values: np.ndarray, name: str, *meaning: str) -> None:
        self.columns.append(Column(len(self.columns), name, *meaning))
        self._values.append(values)

    def _decoded(self, messages: list[Message]) -> Iterator[tuple[int, Any]]:
        store = get_typestore(Stores.ROS2_JAZZY)
        for message in messages:
            try:
                yield message.arrival, store.deserialize_cdr(message.data, message.type)
            except (SerdeError, AssertionError, ValueError, IndexError):
                self.skipped += 1

    def _add_states(self, messages: list[Message]) -> tuple[np.ndarray, np.ndarray]:
        """Add the times and each joint's columns. Return the stamps and arrival times, in ns."""
        topic, times = messages[0].topic, array("q")
        forms: dict[Any, tuple[array[int], array[float]]] = defaultdict(
            lambda: (array("q"), array("d"))
        )
        for arrival, state in self._decoded(messages):
            fields = [getattr(state, field) for field in FIELDS]
            rows, numbers = forms[tuple(state.name), tuple(map(len, fields))]
            rows.append(len(times) // 2)
            for field in fields:
                numbers.extend(field.tolist())
            times.extend((_stamp(state), arrival))
        stamps, arrivals = np.array(times).reshape(-1, 2).T
        self._add(stamps / 1e9, f"{topic}/header/stamp", "time", topic, "header", "s")
        self._add(arrivals / 1e9, "__time", "time", "", "", "s")

        # Messages of two forms that interleave are from two publishers. A joint's real driver is
        # the one that gives efforts, or else the busier one.
        joints: dict[str, np.ndarray] = {
            name: np.full((3, len(stamps)), np.nan) for names, _ in forms for name in names
        }
        taken = {name: np.zeros(len(stamps), bool) for name in joints}
        for form in sorted(forms, key=lambda form: (not form[1][2], -len(forms[form][0]))):
            (names, counts), own = form, np.array(forms[form][0])
            fields = np.split(
                np.array(forms[form][1]).reshape(len(own), -1), np.cumsum(counts[:2]), axis=1
            )
            for i, name in enumerate(names):
                free = ~taken[name][own]
                for column, field in zip(joints[name], fields, strict=True):
                    if i < field.shape[1]:
                        column[own[free]] = field[free, i]
                taken[name][own[0] : own[-1] + 1] |= i < counts[0]
        for name, columns in joints.items():
            for field, values in zip(FIELDS, columns, strict=True):
                if not np.isnan(values).all():
                    self._add(values, f"{topic}/{name}/{field}", field, topic, name)
        return stamps, arrivals

    def _add_references(self, messages: list[Message], stamps: np.ndarray) -> None:
        series = defaultdict(list)
        for _, state in self._decoded(messages):
            for joint, angle in zip(state.name, state.position, strict=False):
                series[joint].append((_stamp(state), angle))
        topic = messages[0].topic
        for joint, samples in series.items():
            values = np.interp(stamps, *np.transpose(sorted(samples)))
            self._add(values, f"{topic}/{joint}/position", "reference", topic, joint)

    def _add_numbers(self, messages: list[Message], arrivals: np.ndarray) -> None:
        """Each row takes the last number to arrive before the next row did."""
        series = defaultdict(list)
        for arrival, message in self._decoded(messages):
            for i, value in enumerate(np.atleast_1d(message.data)):
                series[f"data.{i}" if np.ndim(message.data) else "data"].append((arrival, value))
        for name, samples in series.items():
            times, values = zip(*samples, strict=True)
            latest = np.searchsorted(
                times, np.append(arrivals[1:], max(arrivals[-1], times[-1]) + 1)
            )
            self._add(np.array([np.nan, *values])[latest], f"{messages[0].topic}/{name}")


def _stamp(message: Any) -> int:
    return int(message.header.stamp.sec * 10**9 + message.header.stamp.nanosec)
