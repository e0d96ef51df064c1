"""rosbag2 recordings, whole and as a crash leaves them."""

import shutil
import sqlite3
import struct
from contextlib import closing

import lz4.frame
import numpy as np
import pytest
import zstandard
from rosbags.rosbag2 import StoragePlugin, Writer

from clock_lab import InputError, report, simulate
from command import clock_json
from recordings import JOINT_STATE, STORE, write_bag

TRACE = simulate(duration=10, compiled=False)
ANGLE = TRACE["hour_joint.position"]


def storage_file(bag):
    [file] = (path for path in bag.iterdir() if path.suffix != ".yaml")
    return file


def write_messages(path, messages):
    """`messages` are a topic, a type, a time and the bytes."""
    with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        connections = {}
        for topic, kind, time, data in messages:
            if topic not in connections:
                odd = {"msgdef": "wstring[<=3 what", "rihs01": "RIHS01_" + "0" * 64}
                known = {"typestore": STORE} if kind in STORE.types else odd
                connections[topic] = writer.add_connection(topic, kind, **known)
            writer.write(connections[topic], round(time * 1e9), data)
    return path


def state(time, names, position, effort=()):
    stamp = STORE.types["builtin_interfaces/msg/Time"](*divmod(round(time * 1e9), 10**9))
    values = (np.array(each, float) for each in (position, (), effort))
    message = STORE.types[JOINT_STATE](
        STORE.types["std_msgs/msg/Header"](stamp, ""), names, *values
    )
    return "/joint_states", JOINT_STATE, time, STORE.serialize_cdr(message, JOINT_STATE)


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_bag_reports_as_its_trace_does(tmp_path, storage):
    bag = write_bag(
        tmp_path / "bag", TRACE, storage, ["/a/joint_states"], "/a/clock_controller/reference"
    )
    assert clock_json("report", bag)["joints"] == TRACE.metrics()
    assert np.array_equal(report(storage_file(bag)).rows[:-1], TRACE.rows[:-1])


def test_a_bag_without_a_reference_takes_it_from_settings_or_says_so(tmp_path):
    bag = write_bag(tmp_path / "bag", TRACE)
    assert report(bag, start_time="5:08").metrics() == TRACE.metrics()
    assert "the last angle is the target" in report(bag).notices[0]


@pytest.mark.parametrize("topic", ["joint_states", "/motor_state"])
def test_the_only_topic_of_states_is_read_whatever_its_name(tmp_path, topic):
    bag = write_bag(tmp_path / "bag", TRACE, topics=[topic])
    assert np.array_equal(report(bag)["hour_joint.position"], ANGLE)


def test_a_bag_with_two_robots_needs_a_topic(tmp_path):
    bag = write_bag(tmp_path / "bag", TRACE, topics=["/a/joint_states", "/b/joint_states"])
    with pytest.raises(InputError, match="--topic; it has /a/joint_states, /b/joint_states"):
        report(bag)
    assert report(bag, topic="b/joint_states").joints == TRACE.joints


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.mcap", b"junk" * 100, "not a readable rosbag2"),
        ("a.bag", b"#ROSBAG V2.0\n", "rosbags-convert"),
        ("a.db3", b"", "no sensor_msgs.*cut short"),
    ],
)
def test_what_is_no_ros2_bag_is_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        report(tmp_path / name)


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_metadata_is_not_needed_and_a_file_may_be_packed(tmp_path, storage):
    bag = write_bag(tmp_path / "bag", TRACE, storage)
    file = storage_file(bag)
    (bag / "metadata.yaml").write_text("storage_identifier: ''")
    assert np.array_equal(report(bag)["hour_joint.position"], ANGLE)
    (bag / "metadata.yaml").unlink()
    file.with_name(f"{file.name}.zstd").write_bytes(zstandard.compress(file.read_bytes()))
    file.unlink()
    assert np.array_equal(report(bag)["hour_joint.position"], ANGLE)


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
@pytest.mark.parametrize("share", [0.6, 0.77])
def test_a_file_cut_short_gives_its_whole_part(tmp_path, storage, share):
    file = storage_file(write_bag(tmp_path / "bag", TRACE, storage))
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    trace = report(file)
    assert 100 < len(trace.rows) < len(ANGLE)
    assert np.array_equal(trace["hour_joint.position"], ANGLE[: len(trace.rows)])
    assert "cut short" in trace.notices[0]


@pytest.mark.parametrize(
    ("name", "pack"), [(b"zstd", zstandard.compress), (b"lz4", lz4.frame.compress)]
)
def test_compressed_chunks_are_read(tmp_path, name, pack):
    file = storage_file(write_bag(tmp_path / "bag", TRACE))
    data = file.read_bytes()
    at = 17 + struct.unpack_from("<Q", data, 9)[0]  # past the magic and the header
    end = at + 9 + struct.unpack_from("<Q", data, at + 1)[0]
    packed = pack(data[at + 49 : end])
    chunk = data[at + 9 : at + 37] + struct.pack("<I", len(name)) + name
    chunk += struct.pack("<Q", len(packed)) + packed
    file.write_bytes(data[:at] + struct.pack("<BQ", 6, len(chunk)) + chunk + data[end:])
    assert np.array_equal(report(file)["hour_joint.position"], ANGLE)


def test_messages_left_in_sqlites_journal_are_read(tmp_path):
    file = storage_file(write_bag(tmp_path / "bag", TRACE, "SQLITE3"))
    with closing(sqlite3.connect(file)) as database:
        late = database.execute("SELECT * FROM messages WHERE id > 100").fetchall()
        database.executescript("DELETE FROM messages WHERE id > 100; PRAGMA journal_mode = WAL")
        database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", late)
        database.commit()
        crashed = shutil.copytree(file.parent, tmp_path / "crashed")
    assert np.array_equal(report(crashed)["hour_joint.position"], ANGLE)


@pytest.mark.parametrize("effort", [(), (0.0,)], ids=["another_form", "the_same_form"])
def test_a_second_publisher_and_an_odd_type_do_no_harm(tmp_path, effort):
    messages = [
        ("/other", "my_msgs/msg/Odd", 0, b"\xff"),
        ("/joint_states", JOINT_STATE, 0, b"\0\1"),
    ]
    for row, time in enumerate(TRACE["time"][:-1]):
        messages.append(state(time, ["j"], [2 + ANGLE[row]], [0.1]))
        messages += [state(time + 0.003, ["j"], [0], effort)] if row % 5 == 0 else []
    trace = report(write_messages(tmp_path / "bag", messages))
    assert np.array_equal(trace["j.position"], 2 + ANGLE[:-1])
    assert trace.skipped_rows == 101


def test_two_publishers_of_different_joints_are_both_read(tmp_path):
    messages = []
    for time, angle in zip(TRACE["time"], ANGLE, strict=True):
        messages += [state(time, ["arm"], [angle], [0.1]), state(time + 0.01, ["grip"], [0.2])]
    trace = report(write_messages(tmp_path / "bag", messages))
    assert (trace.joints, trace.skipped_rows) == (["arm", "grip"], 0)
    assert np.array_equal(trace["arm.position"][::2], ANGLE)


def test_a_topic_of_commands_can_be_the_effort(tmp_path):
    kind, messages = "std_msgs/msg/Float64", []
    for time, angle, effort in zip(TRACE["time"], ANGLE, TRACE["hour_joint.effort"], strict=True):
        command = STORE.serialize_cdr(STORE.types[kind](effort), kind)
        messages += [state(time, ["j"], [angle], [0]), ("/torque", kind, time + 0.001, command)]
    bag = write_messages(tmp_path / "bag", messages)
    with pytest.raises(InputError, match="--columns effort=/torque/data"):
        report(bag)
    assert np.array_equal(
        report(bag, columns="effort=/torque/data")["j.effort"], TRACE["hour_joint.effort"]
    )


@pytest.mark.parametrize("name", ["run_{0}.mcap", "{0}_run_2026_05_23-10_00_{0:02}.mcap"])
def test_a_split_bag_is_read_whole(tmp_path, name):
    (bag := tmp_path / "bag").mkdir()
    for number in range(11):
        part = write_bag(tmp_path / str(number), TRACE.copy(slice(46 * number, 46 * number + 46)))
        storage_file(part).rename(bag / name.format(number))
    assert np.array_equal(report(bag)["hour_joint.position"], ANGLE)
    shutil.copy(bag / name.format(0), bag / "0_run_2026_05_24-10_00_00.mcap")
    with pytest.raises(InputError, match="several recordings"):
        report(bag)


def test_a_database_that_has_lost_the_way_to_its_messages_says_so(tmp_path):
    file = storage_file(write_bag(tmp_path / "bag", TRACE, "SQLITE3"))
    with closing(sqlite3.connect(file)) as database:
        query = "SELECT rootpage FROM sqlite_master WHERE name = 'messages'"
        [[page]], [[size]] = database.execute(query), database.execute("PRAGMA page_size")
    file.write_bytes(file.read_bytes()[: page * size])
    with pytest.raises(InputError, match="cut short or damaged; no message could be read"):
        report(file)
