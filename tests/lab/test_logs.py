"""Recordings, as other tools and people save them."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from clock_lab import InputError, report, simulate
from clock_lab.traces.reading import read_log
from command import clock, clock_json, refusal
from recordings import csv_text, write_bag

TRACE = simulate(duration=4, compiled=False)
TIME, ANGLE, EFFORT = TRACE["time"], TRACE["hour_joint.position"], TRACE["hour_joint.effort"]
PLAIN = csv_text({"time": TIME, "position": ANGLE, "torque": EFFORT})
MOMENTS = [datetime(2026, 3, 1, 23, 59, 58) + timedelta(seconds=time) for time in TIME]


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
        csv_text(
            {"timestamp": 1.8e12 + 1000 * TIME, "encoder_angle": ANGLE, "motor_torque": EFFORT}
        ),
        csv_text(
            {"Time": [m.isoformat(" ") for m in MOMENTS], "Position": ANGLE, "Effort": EFFORT}
        ),
        csv_text(
            {"Time": [m.time().isoformat() for m in MOMENTS], "Position": ANGLE, "Effort": EFFORT}
        ),
        csv_text(
            {"time": TIME, "position": (ANGLE + np.pi) % (2 * np.pi) - np.pi, "torque": EFFORT}
        ),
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
    ],
)
def test_a_csv_in_any_usual_form_gives_the_same_samples(tmp_path, text):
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


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_bag_reports_as_its_trace_does(tmp_path, storage):
    bag = write_bag(
        tmp_path / "bag", TRACE, storage, ["/a/joint_states"], "/a/clock_controller/reference"
    )
    assert clock_json("report", bag)["joints"] == TRACE.metrics()
    [file] = (path for path in bag.iterdir() if path.suffix != ".yaml")
    assert np.array_equal(report(file).rows[:-1], TRACE.rows[:-1])


def test_a_bag_without_a_reference_takes_it_from_settings_or_says_what_it_used(tmp_path):
    bag = write_bag(tmp_path / "bag", TRACE)
    assert report(bag, start_time="5:08").metrics() == TRACE.metrics()
    assert "the last angle is the target" in clock("report", bag).stderr


def test_a_bag_with_two_robots_needs_a_topic_and_a_broken_one_is_named(tmp_path):
    bag = write_bag(tmp_path / "bag", TRACE, topics=["/a/joint_states", "/b/joint_states"])
    assert "--topic" in refusal("report", bag)
    assert report(bag, topic="/b/joint_states").joints == TRACE.joints
    (tmp_path / "broken.mcap").write_bytes(b"junk" * 100)
    assert "not a readable rosbag2" in refusal("report", tmp_path / "broken.mcap")


def test_several_runs_overlay(tmp_path):
    for scenario in ("default", "fastest"):
        simulate(scenario).save(tmp_path / f"{scenario}.csv")
    runs = clock_json("report", "default.csv", "fastest.csv", "--plot", "both.png", cwd=tmp_path)[
        "runs"
    ]
    assert runs["fastest.csv"]["joints"] == simulate("fastest").metrics()
    assert (tmp_path / "both.png").stat().st_size > 5000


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
    turning = simulate("fastest", reference="ramp", rate=2, duration=10)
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
