"""A trace, written the way other tools record one."""

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from clock_bringup.experiment.trace_format import COLUMNS
from clock_lab import Trace

STORE = get_typestore(Stores.ROS2_JAZZY)
JOINT_STATE = "sensor_msgs/msg/JointState"


def published_effort(trace, name):
    """In joint_states, an effort is of the period before."""
    return np.append(0.0, trace[f"{name}.effort"][:-1])


def write_bag(path, trace, storage="MCAP", topics=("/joint_states",), reference=None):
    def stacked(column):
        return np.stack([trace[f"{name}.{column}"] for name in trace.joints], axis=1)

    efforts = np.stack([published_effort(trace, name) for name in trace.joints], axis=1)
    streams = {topic: (stacked("measured"), stacked("velocity"), efforts) for topic in topics}
    if reference:
        streams[reference] = stacked("reference"), efforts[:, :0], efforts[:, :0]
    with Writer(path, version=8, storage_plugin=StoragePlugin[storage]) as writer:
        for topic, columns in streams.items():
            connection = writer.add_connection(topic, JOINT_STATE, typestore=STORE)
            for row, time in enumerate(trace["time"]):
                stamp = STORE.types["builtin_interfaces/msg/Time"](
                    *divmod(round(time * 1e9), 10**9)
                )
                header = STORE.types["std_msgs/msg/Header"](stamp, "")
                message = STORE.types[JOINT_STATE](header, trace.joints, *(c[row] for c in columns))
                writer.write(
                    connection,
                    1_800_000_000 * 10**9 + row * 1000,
                    STORE.serialize_cdr(message, JOINT_STATE),
                )
    return path


def lone_trace(time, **columns):
    """A trace of one joint, j, with these columns or constants and blanks for the rest."""
    extra = [name for name in columns if name not in COLUMNS]
    table = [time, *(columns.get(name, np.nan) for name in (*COLUMNS, *extra))]
    rows = np.column_stack(np.broadcast_arrays(*table))
    return Trace(["j"], rows, extra_columns=[f"j.{name}" for name in extra])


def followed(time, reference, damping=0.7, rate=6.0):
    """How a second-order loop follows a reference that is held between samples."""
    from scipy.signal import lsim

    return lsim(([rate**2], [1, 2 * damping * rate, rate**2]), reference, time, interp=False)[1]


def csv_text(columns, separator=","):
    rows = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
    lines = [columns, *(["" if value != value else str(value) for value in row] for row in rows)]
    return "".join(separator.join(line) + "\n" for line in lines)
