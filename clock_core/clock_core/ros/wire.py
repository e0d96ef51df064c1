"""JointState messages as bytes, without building message objects.

rclpy spends 15 µs on each JointState that it builds, as long as a step of physics. Messages on one
topic nearly always have the same names and lengths, so one `struct` format covers them all.
"""

import math
import struct
from collections.abc import Mapping, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState

from clock_core.machine.joint_info import JointInfo
from clock_core.ros.topics import nanoseconds

LITTLE_ENDIAN_CDR = b"\x00\x01\x00\x00"
FIELDS = ("position", "velocity", "effort")
CLOCK_BYTES = 12  # a JointState opens with its stamp, so this much of it is a whole Clock message


class Joints(NamedTuple):
    """A JointState's content."""

    stamp: int  # ns
    name: Sequence[str]
    position: Sequence[float]
    velocity: Sequence[float]
    effort: Sequence[float]
    frame: str  # the header's frame_id


class WireFormat:
    """The bytes of JointStates with these names and these numbers of values."""

    def __init__(
        self, names: tuple[str, ...], counts: tuple[int, int, int], frame: str = ""
    ) -> None:
        self.names, self._frame = names, frame
        # CDR aligns each number to its own size, counted from the end of the four opening bytes.
        form, fields = "<4siI", list[Any]([LITTLE_ENDIAN_CDR, 0, 0])

        def align(size: int) -> str:
            return "x" * ((4 - struct.calcsize(form)) % size)

        for i, text in enumerate((frame, *names)):
            data = text.encode() + b"\0"
            form += f"I{len(data)}s"
            form += align(4)
            fields += [len(data), data]
            if i == 0:
                form, fields = form + "I", [*fields, len(names)]
        fixed, self._spans = [0, *range(3, len(fields))], []
        for count in counts:
            form += "I"
            form += f"{align(8)}{count}d" if count else ""
            fixed.append(len(fields))
            self._spans.append(slice(len(fields) + 1, len(fields) + 1 + count))
            fields += [count] + [0.0] * count
        self._struct, self._fields, self._fixed_of = struct.Struct(form), fields, itemgetter(*fixed)
        self._fixed = self._fixed_of(fields)

    def pack(
        self,
        stamp: int,
        position: Sequence[float],
        velocity: Sequence[float],
        effort: Sequence[float],
    ) -> bytes:
        fields, spans = self._fields, self._spans
        fields[1], fields[2] = divmod(stamp, 1_000_000_000)
        fields[spans[0]], fields[spans[1]], fields[spans[2]] = position, velocity, effort
        return self._struct.pack(*fields)

    def unpack(self, data: bytes) -> Joints | None:
        """None if the message has another layout."""
        if len(data) < self._struct.size:
            return None
        fields, (position, velocity, effort) = self._struct.unpack_from(data), self._spans
        if self._fixed_of(fields) != self._fixed:
            return None
        stamp = fields[1] * 1_000_000_000 + fields[2]
        return Joints(
            stamp, self.names, fields[position], fields[velocity], fields[effort], self._frame
        )


class CommandFormat:
    """The bytes of commands for some joints. Each is in the field that its joint's drive reads.

    A field that only some of them read has NaN for the others.
    """

    def __init__(self, joints: Sequence[JointInfo]) -> None:
        self.names = tuple(joint.name for joint in joints)
        reads = [[joint.interface == field for joint in joints] for field in FIELDS]
        self._reads = [mask if any(mask) else [] for mask in reads]
        self._format = WireFormat(self.names, tuple(map(len, self._reads)))  # type: ignore[arg-type]
        self._only_efforts = not any(joint.is_servo for joint in joints)

    def pack(self, stamp: int, commands: Sequence[float]) -> bytes:
        if self._only_efforts:
            return self._format.pack(stamp, (), (), commands)
        fields = (
            [
                command if is_read else math.nan
                for is_read, command in zip(mask, commands, strict=False)
            ]
            for mask in self._reads
        )
        return self._format.pack(stamp, *fields)


def commands_in(message: Joints, interfaces: Mapping[str, str]) -> list[float]:
    """The command for each joint that a message names, given the field that each one reads.

    A joint that reads none gets 0. Raises ValueError if a field that is needed has another length.
    """
    commands, count = [], len(message.name)
    for i, name in enumerate(message.name):
        values = getattr(message, field) if (field := interfaces.get(name)) else [0.0] * count
        if len(values) != count:
            raise ValueError(
                f"it has {count} names and {len(values)} values of {field}, which {name} reads"
            )
        commands.append(values[i])
    return commands


_layout = lru_cache(maxsize=128)(WireFormat)


class Reader:
    """Reads by the last message's layout, and leaves any other message to rclpy."""

    def __init__(self) -> None:
        self._layout = _layout((), (0, 0, 0))

    def read(self, data: bytes) -> Joints:
        if joints := self._layout.unpack(data):
            return joints
        message = deserialize_message(data, JointState)
        values = message.position, message.velocity, message.effort
        counts = len(values[0]), len(values[1]), len(values[2])
        header = message.header
        self._layout = _layout(tuple(message.name), counts, header.frame_id)
        return Joints(nanoseconds(header.stamp), self._layout.names, *values, header.frame_id)
