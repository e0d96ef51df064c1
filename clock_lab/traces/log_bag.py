"""Reads joint states from a rosbag2 recording, MCAP or SQLite."""

from array import array
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from clock_core.errors import InputError
from clock_lab.traces.log_csv import Log

JOINT_STATE = "sensor_msgs/msg/JointState"


def read_bag(path: Path, topic: str | None) -> Log:
    try:
        with AnyReader([path], default_typestore=get_typestore(Stores.ROS2_JAZZY)) as reader:
            return _read(reader, topic)
    except InputError:
        raise
    except Exception as error:  # each storage library has errors of its own for a damaged file
        raise InputError(f"it is not a readable rosbag2 recording: {error}") from None


def _read(reader: AnyReader, topic: str | None) -> Log:
    offered = sorted({c.topic for c in reader.connections if c.msgtype == JOINT_STATE})
    states = [t for t in offered if (t == topic if topic else t.endswith("/joint_states"))]
    if len(states) != 1:
        listing = ", ".join(offered) or "none"
        raise InputError(f"choose one topic of joint states with --topic; it has {listing}")
    namespace = states[0].rpartition("/")[0]
    references = [t for t in offered if t.rsplit("/", 2)[::2] == [namespace, "reference"]]

    stamps, arrivals = array("q"), array("q")
    series: dict[tuple[str, str], tuple[array[int], array[float]]] = {}

    def add(joint: str, quantity: str, key: int, value: float) -> None:
        if (joint, quantity) not in series:
            series[joint, quantity] = array("q"), array("d")
        keys, values = series[joint, quantity]
        keys.append(key)
        values.append(value)

    wanted = [c for c in reader.connections if c.topic in (*states, *references)]
    for connection, arrival, raw in reader.messages(connections=wanted):
        message: Any = reader.deserialize(raw, connection.msgtype)
        stamp = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
        if connection.topic in references:
            for joint, value in zip(message.name, message.position, strict=False):
                add(joint, "reference", stamp, value)
            continue
        for quantity in ("position", "velocity", "effort"):
            for joint, value in zip(message.name, getattr(message, quantity), strict=False):
                add(joint, quantity, len(stamps), value)
        stamps.append(stamp)
        arrivals.append(arrival)

    joints: dict[str, dict[str, np.ndarray]] = {j: {} for j, q in series if q == "position"}
    for (joint, quantity), (keys, values) in series.items():
        if joint in joints:
            column = joints[joint][quantity] = np.full(len(stamps), np.nan)
            if quantity == "reference":
                order = np.argsort(keys, kind="stable")
                column[:] = np.interp(stamps, np.array(keys)[order], np.array(values)[order])
            else:
                column[np.array(keys)] = values
    times = np.array(
        stamps if len(set(stamps[:1000])) > 1 else arrivals
    )  # some drivers never stamp
    return Log(times / 1e9, joints, True, 0)
