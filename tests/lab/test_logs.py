"""Recordings, as other tools and people save them."""

import json
import re
import shlex
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clock_lab import InputError, Trace, report, simulate
from clock_lab.logs import text as log_csv
from clock_lab.logs.reading import read_log
from command import clock, refusal
from recordings import csv_text

TRACE = simulate(duration=4, compiled=False)
TIME, ANGLE, EFFORT = TRACE["time"], TRACE["hour_joint.position"], TRACE["hour_joint.effort"]
PLAIN = csv_text({"time": TIME, "position": ANGLE, "torque": EFFORT})
MOMENTS = [datetime(2026, 3, 1, 23, 59, 58) + timedelta(seconds=time) for time in TIME]
DAYLIGHT_SAVING = [
    (datetime(2027, 10, 31, 2, 59, 59) + timedelta(seconds=time - 3600 * (time >= 1))).isoformat()
    for time in TIME
]
BEFORE = np.append(0.0, EFFORT[:-1])  # as a JointState has it


def read(tmp_path, content, **options):
    (tmp_path / "a.csv").write_text(
        content if isinstance(content, str) else csv_text(content), "utf-8"
    )
    return read_log(tmp_path / "a.csv", **options)


def assert_is_the_run(trace, joint=None, rows=slice(None)):
    [joint] = [joint] if joint else trace.joints
    assert trace["time"] - trace["time"][0] == pytest.approx(TIME[rows] - TIME[rows][0], abs=1e-6)
    assert trace[f"{joint}.measured"] == pytest.approx(ANGLE[rows])
    assert trace[f"{joint}.effort"][:-1] == pytest.approx(EFFORT[rows][:-1])


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.upper().replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", ", "),
        PLAIN.replace(",", " "),
        "".join(
            '"' + line.replace(",", '","').replace(".", ",") + '"\n' for line in PLAIN.splitlines()
        ),
        "Bench run, 3 March\nsep=,\n\n" + PLAIN.replace("\n", "\n\n") + ",,\nTotal,,\n",
        "# " + PLAIN + "4.02,1.",
        PLAIN + PLAIN.splitlines()[-1],
        "\n".join([PLAIN.splitlines()[0], *reversed(PLAIN.splitlines()[1:])]),
        csv_text(
            {
                "Note": ["x"] * len(TIME),
                "Torque [mN·m]": 1000 * EFFORT,
                "Angle (deg)": np.degrees(ANGLE),
                "time_ms": 1000 * TIME,
            }
        ),
        csv_text({"t": 1000 * TIME, "q": np.degrees(ANGLE), "tau": EFFORT}).replace(
            "\n", "\nms,deg,Nm\n", 1
        ),
        csv_text({"timestamp": 1.8e12 + 1000 * TIME, "encoder_pos": ANGLE, "motor_torque": EFFORT}),
        csv_text(
            {"Time": [m.isoformat(" ") for m in MOMENTS], "Position": ANGLE, "Effort": EFFORT}
        ),
        csv_text(
            {"Time": [m.time().isoformat() for m in MOMENTS], "Position": ANGLE, "Effort": EFFORT}
        ),
        csv_text(
            {"time": TIME, "position": (ANGLE + np.pi) % (2 * np.pi) - np.pi, "torque": EFFORT}
        ),
        PLAIN.replace("\n", "\r"),
        "  " + PLAIN.replace(",", "    ").replace("\n", "\n  "),
        csv_text({"millis": np.round(1000 * TIME), "shaftPosition": ANGLE, "motorTorque": EFFORT}),
        csv_text({"Time": [f"{time:.2f} sec" for time in TIME], "theta": ANGLE, "tau": EFFORT}),
        csv_text({"time": TIME, "position (turns)": ANGLE / (2 * np.pi), "torque": EFFORT}),
        csv_text({"time": DAYLIGHT_SAVING, "position": ANGLE, "torque": EFFORT}),
    ],
    ids=[
        "plain",
        "excel_de",
        "tabs",
        "spaced",
        "spaces",
        "quoted",
        "title_and_footer",
        "cut_short",
        "repeat",
        "newest_first",
        "units",
        "unit_row",
        "epoch_ms",
        "dates",
        "midnight",
        "wrapped",
        "old_mac",
        "aligned",
        "arduino",
        "timetable",
        "turns",
        "clocks_go_back",
    ],
)
@pytest.mark.parametrize("small_bytes", [0, 1e9], ids=["large", "small"])
def test_a_csv_in_any_usual_form_gives_the_same_samples(tmp_path, monkeypatch, text, small_bytes):
    monkeypatch.setattr(log_csv, "SMALL_BYTES", small_bytes)
    (tmp_path / "a.csv").write_text(text, "utf-8", newline="")
    trace = read_log(tmp_path / "a.csv")
    [name] = trace.joints
    assert trace["time"] - trace["time"][0] == pytest.approx(TIME, abs=1e-6)
    assert trace[f"{name}.measured"] == pytest.approx(ANGLE)
    assert trace[f"{name}.effort"] == pytest.approx(EFFORT)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no header"),
        (b"a,b,c\n1,2,3\n", "cannot tell the time.*a, b, c"),
        (b"time,position\n", "fewer than two samples"),
        (PLAIN.encode("utf-16"), "UTF-8"),
        (PLAIN.replace(".", ",").encode(), "decimal commas"),
        (b"time;position\n0.5;1,250\n0.6;1,251\n", "one decimal mark"),
        (b"time,position\n0,1\n0.1,oops\n", "line 3: position is 'oops'"),
        (b"time,position\n01/02/2026 10:00,1\n", "line 2: time is '01/02"),
        (b"time,position [counts]\n0,1\n0.1,2\n", "'counts'"),
        (b"time,position,angle\n0,1,1\n0.1,2,2\n", "could both be"),
        (b"loop_time,wall_time,position\n0.01,0,1\n0.02,0.1,2\n", "could both be the time"),
        (b"time,position\n0,1\n20,2\n40,3\n", "--columns time=time:ms"),
        ((PLAIN + PLAIN).encode(), "one run per file"),
    ],
)
def test_an_unclear_csv_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match=rf"a\.csv: .*{cause}"):
        read_log(tmp_path / "a.csv")


@pytest.mark.parametrize(
    "names",
    [
        "elbow.position,elbow.target_position",
        "/arm/elbow/position,/arm/elbow/position_setpoint",
        "position,goal_position",
        "motor_position,setpoint",
    ],
)
def test_a_reference_finds_its_joint(tmp_path, names):
    (tmp_path / "a.csv").write_text(f"time,{names}\n0,1,5\n0.1,2,6\n")
    trace = report(tmp_path / "a.csv")
    [name] = trace.joints
    assert trace.error(name).tolist() == [4, 4]


def test_qualified_names_and_a_wrapped_reference_are_understood(tmp_path):
    turning = simulate("fastest", reference="ramp", rate=2, duration=10, compiled=False)
    columns = {name: turning[f"hour_joint.{name}"] for name in ("position", "reference", "effort")}
    text = csv_text(
        {
            "time": turning["time"],
            "pos_meas": columns["position"] % (2 * np.pi),
            "target_position": columns["reference"] % (2 * np.pi),
            "torque_cmd": columns["effort"],
            "des_vel": turning["time"],
        }
    )
    (tmp_path / "a.csv").write_text(text)
    assert report(tmp_path / "a.csv").metrics() == {
        "joint": pytest.approx(turning.metrics()["hour_joint"], abs=1e-9)
    }


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        (
            {"time": TIME, "pos": ANGLE, "load_torque": EFFORT / 2, "torque_applied": EFFORT},
            "'load_torque', 'torque_applied'",
        ),
        (
            {
                "time": TIME,
                "Output Angle [rad]": ANGLE,
                "Gravity Torque [Nm]": 0 * TIME,
                "Applied Torque [Nm]": EFFORT,
            },
            "Gravity Torque",
        ),
        ({"time": TIME, "position": np.degrees(ANGLE), "torque": EFFORT}, "no unit"),
        (
            {"time": TIME, "pos_estimate": ANGLE / (2 * np.pi), "torque_estimate": EFFORT},
            "cannot tell the position",
        ),
        ({"time": np.round(1000 * TIME), "pos": ANGLE, "torque": EFFORT}, "too slow"),
        (
            {
                "__time": TIME,
                "/effort_controller/commands/data.0": EFFORT,
                "/joint_states/j/position": ANGLE,
                "/joint_states/j/effort": 0 * TIME,
            },
            "0 in every row",
        ),
    ],
    ids=["two_torques", "many_torques", "degrees", "odrive", "milliseconds", "command"],
)
def test_a_refusal_spells_out_the_columns_that_read_the_file(tmp_path, columns, cause):
    with pytest.raises(InputError, match=cause) as refused:
        read(tmp_path, columns)
    [option] = shlex.split(re.search("--columns (.*)$", str(refused.value))[1])
    assert_is_the_run(read(tmp_path, columns, columns=option))


def test_columns_named_only_by_joint_are_offered_as_joints(tmp_path):
    log = {"timestamp": TIME, "shoulder": ANGLE, "elbow": -ANGLE}
    option = "time=timestamp,shoulder.position=shoulder,elbow.position=elbow"
    with pytest.raises(InputError, match=option):
        read(tmp_path, log)
    assert read(tmp_path, log, columns=option)["elbow.position"] == pytest.approx(-ANGLE)


@pytest.mark.parametrize("angle", [np.degrees(ANGLE) / 15, 40 + TIME, np.round(ANGLE * 652)])
def test_a_slow_or_counted_angle_with_no_unit_is_refused_too(tmp_path, angle):
    with pytest.raises(InputError, match=r"no unit.*--columns"):
        read(tmp_path, {"time": TIME, "position": angle})


def test_a_driven_motor_may_spin_in_radians(tmp_path):
    trace = read(tmp_path, {"time": TIME, "position": 2 * TIME**2, "torque": 0.1 + 0 * TIME})
    assert trace["joint.position"][-1] == 32
    assert "read as radians" in trace.notices[0]


def test_columns_take_units_factors_and_numbers(tmp_path):
    log = {
        "n": 1000 * TIME,
        "shaft": -ANGLE * 2048 / (2 * np.pi),
        "iq": EFFORT / 0.05,
        "pwm": 51 + 0 * TIME,
        "i": 250 + 0 * TIME,
    }
    option = (
        "time=n:ms,position=Shaft:-2048counts,effort=iq:0.05Nm,voltage=pwm:12V/255,current=5:mA"
    )
    trace = read(tmp_path, log, columns=option)
    assert_is_the_run(trace)
    assert [trace["joint.voltage"][0], trace["joint.current"][0]] == pytest.approx([2.4, 0.25])
    headerless = PLAIN.partition("\n")[2]
    assert_is_the_run(read(tmp_path, headerless, columns={"time": 1, "position": 2, "effort": 3}))


def test_a_unit_alone_applies_to_every_joint_and_to_the_references(tmp_path):
    log = {"t": TIME, "q1": np.degrees(ANGLE), "q2": -np.degrees(ANGLE), "target2": 90 + 0 * TIME}
    trace = read(tmp_path, log, columns="position=:deg")
    assert trace["joint2.position"] == pytest.approx(-ANGLE)
    assert trace["joint2.reference"] == pytest.approx(np.pi / 2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"columns": "position"}, "takes each quantity once"),
        ({"columns": "positon=position"}, "did you mean 'position'"),
        ({"columns": "effort=torq"}, "unknown column 'torq'"),
        ({"columns": "position=position:Nm"}, "no known unit of position"),
        ({"columns": "position=position:0counts"}, "no known unit"),
        ({"columns": "time=time:deg"}, "no known unit of time"),
        ({"columns": "a.position=2,b.position=2,effort=torque"}, "whose effort"),
        ({"window": "3"}, "START:END"),
        ({"window": "5:9"}, "the log lasts 4 s"),
    ],
)
def test_a_wrong_option_is_refused_with_the_cause(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, PLAIN, **options)


@pytest.mark.parametrize(
    ("window", "rows"),
    [("1:2", slice(50, 101)), ((None, 0.5), slice(26)), ("3.5:", slice(175, None))],
)
def test_a_window_counts_from_the_first_row(tmp_path, window, rows):
    log = {"time": 1.8e9 + TIME, "position": ANGLE, "torque": EFFORT}
    assert_is_the_run(read(tmp_path, log, window=window), rows=rows)


@pytest.mark.parametrize(
    "log",
    [
        {
            "__time": 1.7e9 + 2 * TIME,
            "/joint_states/header/stamp/nanosec": np.round(TIME % 1 * 1e9),
            "/joint_states/header/stamp/sec": TIME // 1,
            "/joint_states/j/position": ANGLE,
            "/joint_states/j/effort": BEFORE,
        },
        {
            "__time": 1.7e9 + 2 * TIME,
            "/imu/header/stamp": 3 * TIME,
            "/motor/header/stamp": TIME,
            "/motor/j/position": ANGLE,
            "/motor/j/effort": BEFORE,
        },
        {
            "__time": 1.7e9 + TIME,
            "/motor/header/stamp": 0 * TIME,
            "/motor/position.0": ANGLE,
            "/motor/effort.0": BEFORE,
        },
        {
            "%time": 4e10 + 2e9 * TIME,
            "field.header.stamp": 3e10 + 1e9 * TIME,
            "field.position0": ANGLE,
            "field.effort0": BEFORE,
        },
    ],
    ids=["split_stamp", "other_topic", "never_stamped", "ros1"],
)
def test_an_export_is_timed_by_the_stamp_of_its_states(tmp_path, log):
    assert_is_the_run(read(tmp_path, log))


def test_rows_of_another_topic_join_the_state_that_they_answer(tmp_path):
    lines = ["__time,/joint_states/header/stamp,/joint_states/j/position,/c/reference/j/position"]
    for time, angle in zip(TIME, ANGLE, strict=True):
        lines += [f"{9 + time},{time},{angle},", f"{9.001 + time},,,{2 * time}"]
    trace = read(tmp_path, "\n".join(lines) + "\n")
    assert trace.error("j") == pytest.approx(2 * TIME - ANGLE)


@pytest.mark.parametrize("grouped", [False, True])
def test_a_row_per_joint_gives_each_its_own(tmp_path, grouped):
    rows = [
        (t, name, sign * q, u)
        for t, q, u in zip(TIME, ANGLE, EFFORT, strict=True)
        for name, sign in (("a", 1), ("b", -1))
    ]
    rows = sorted(rows, key=lambda row: row[1]) if grouped else rows
    trace = read(
        tmp_path,
        dict(zip(["time", "joint", "position", "effort"], zip(*rows, strict=True), strict=True)),
    )
    assert_is_the_run(trace, "a")
    assert trace["b.position"] == pytest.approx(-ANGLE)
    assert trace.skipped_rows == 0


def test_a_garbled_name_makes_no_joint(tmp_path):
    names = ["a", "b"] * 100 + ["a?"]
    trace = read(tmp_path, {"time": TIME, "name": names, "position": ANGLE})
    assert (trace.joints, trace.skipped_rows) == (["a", "b"], 1)


def test_two_joints_that_take_turns_unlabelled_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"two series.*joint="):
        read(
            tmp_path,
            {"time": TIME, "position": np.where(np.arange(len(TIME)) % 2, 1 + TIME / 9, 0)},
        )


@pytest.mark.parametrize(
    ("row", "line"),
    [
        (0, "0,-3.7,0"),
        (20, "0.4,0.090.42,0.1,0.2"),
        (20, "0.4,0.3\x00\x00x,0.1"),
        (20, "rst:0x1 (POWERON)"),
        (20, "0.4,-2,0.1"),
        (20, "40,0.4,0.1"),
        (200, "4.0,0,0"),
    ],
)
def test_a_stray_row_is_left_out_and_counted(tmp_path, row, line):
    lines = PLAIN.splitlines()
    lines[1 + row] = line
    trace = read(tmp_path, "\n".join(lines) + "\n")
    assert_is_the_run(trace, rows=np.delete(np.arange(len(TIME)), row))
    assert trace.skipped_rows == 1


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.floats(0.2, 5),
    st.floats(0.05, 1.5),
    st.sampled_from([0.002, 0.02]),
    st.floats(0, 0.005),
    st.integers(0, 9),
)
def test_real_motion_has_no_strays(tmp_path_factory, frequency, size, period, noise, seed):
    time = period * np.arange(400)
    angle = size * np.sin(2 * np.pi * frequency * np.maximum(time - period * seed, 0))
    angle = np.round((angle + np.random.default_rng(seed).normal(0, noise, 400)) * 163) / 163
    trace = read(tmp_path_factory.mktemp("log"), {"time": time, "position": angle})
    assert np.array_equal(trace["joint.position"], angle)


@pytest.mark.parametrize("lost", [0, 1, 2, 4, 12, 30])
def test_a_trace_cut_inside_its_last_number_loses_only_that_row(tmp_path, lost):
    whole = TRACE.copy()
    whole["minute_joint.effort"][:] = np.pi * 1e-7 * (1 + TIME)
    whole.save(tmp_path / "whole.csv")
    trace = read(tmp_path, (tmp_path / "whole.csv").read_text()[: -1 - lost])
    assert trace.skipped_rows == bool(lost)
    assert np.array_equal(trace.rows, whole.rows[: len(TIME) - bool(lost)])


@pytest.mark.parametrize("small_bytes", [0, 1e9], ids=["polars", "numpy"])
def test_a_trace_keeps_every_bit_and_its_extra_columns(tmp_path, monkeypatch, small_bytes):
    monkeypatch.setattr(log_csv, "SMALL_BYTES", small_bytes)
    extra = ["=b.c.voltage", "a.target", "=b.c.current"]
    rows = np.random.default_rng(0).normal(size=(len(TIME), 14)) * 10.0 ** np.arange(-7, 7)
    rows[:, 0], rows[:, 1] = TIME, np.nan
    Trace(["a", "=b.c"], rows, extra_columns=extra).save(tmp_path / "a.csv")
    trace = read_log(tmp_path / "a.csv")
    assert (trace.joints, trace.extra_columns) == (["a", "=b.c"], extra)
    assert np.array_equal(trace.rows, rows, equal_nan=True)


def test_a_large_file_with_decimal_commas_between_commas_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(log_csv, "SMALL_BYTES", 0)
    with pytest.raises(InputError, match="decimal commas"):
        read(tmp_path, PLAIN.replace(".", ","), columns="time=1,position=2")


def test_a_log_of_speed_and_volts_is_about_speed(tmp_path):
    speed = 300 * (1 - np.exp(-TIME / 0.2))
    log = {"time": TIME, "Voltage (mV)": 6000 + 0 * TIME, "rpm": speed, "setpoint": 300 + 0 * TIME}
    trace = read(tmp_path, log, columns="velocity=rpm:rpm")
    found = trace.metrics()["joint"]
    assert found["settling_time"] == pytest.approx(0.2 * np.log(50), abs=0.02)
    assert found["peak_effort"] == 6
    assert trace["joint.position"][-1] == pytest.approx(10 * np.pi * 3.8, rel=1e-3)


def test_a_log_may_come_through_a_pipe():
    piped = clock("report", "/dev/stdin", "--json", input=PLAIN)
    assert json.loads(piped.stdout)["joints"]["joint"]["peak_effort"] == 0.1


def test_the_command_says_what_it_used_and_reports_the_logs_that_it_can(tmp_path):
    (tmp_path / "a.csv").write_text(csv_text({"n": 1000 * TIME, "shaft": ANGLE, "temp": TIME}))
    (tmp_path / "empty.csv").touch()
    options = "--columns", "time=n:ms,position=shaft", "--window", "0:2"
    done = clock("report", "empty.csv", "a.csv", *options, status=2, cwd=tmp_path)
    for words in (
        "'n' in ms",
        "'shaft' in rad",
        "not used: 'temp'",
        "0 to 2 s",
        "error: empty.csv",
    ):
        assert words in done.stderr
    assert done.stdout.startswith("a.csv:")
    assert "the file is empty" in refusal("report", tmp_path / "empty.csv")
