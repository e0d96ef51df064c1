"""The markers that RViz draws, read from a real run."""

import math

import pytest
from visualization_msgs.msg import Marker, MarkerArray

pytestmark = pytest.mark.ros


def on_screen(messages):
    """What RViz would be showing after these messages."""
    shown = {(m.ns, m.id): m for message in messages for m in message.markers}
    return {key: marker for key, marker in shown.items() if marker.action != Marker.DELETE}


def status(messages):
    marker = on_screen(messages).get(("status", 0))
    return marker.text if marker else ""


def test_the_ghost_is_at_the_target_and_the_line_tells_the_state(rig):
    rig.run("paused:=true")
    messages = rig.listen("markers", MarkerArray, 50)
    rig.until(lambda: "target=5:08:00" in status(messages))
    ghosts = [m for (group, _), m in on_screen(messages).items() if group == "target"]
    turns = {
        m.mesh_resource.rpartition("/")[2]: -2
        * math.atan2(m.pose.orientation.z, m.pose.orientation.w)
        for m in ghosts
    }
    assert {name: math.degrees(turn) % 360 for name, turn in turns.items()} == pytest.approx(
        {"hour_hand.stl": 154.0, "minute_hand.stl": 48.0}
    )
    assert {m.header.frame_id for m in ghosts} == {f"{rig.namespace}/base_link"}
    assert all(0 < m.color.a < 1 for m in ghosts)
    assert status(messages).startswith("t=0.0s|target=5:08:00|error=154.00deg")

    rig.call("clock_sim/step")
    rig.until(lambda: status(messages).endswith("saturated=hour_joint"))


def test_a_speed_loops_error_is_a_speed(rig):
    rig.run("scenario:=servo", "track:=velocity", "controller:=pi", "amplitude:=20", "paused:=true")
    messages = rig.listen("markers", MarkerArray, 50)
    rig.until(lambda: f"error={math.degrees(20):.2f}deg/s" in status(messages))
    assert on_screen(messages)["target", 0].pose.orientation.w == 1.0


def test_a_prop_goes_when_its_setting_does(rig):
    rig.run("scenario:=cam")
    messages = rig.listen("markers", MarkerArray, 50)
    rig.until(lambda: any(m.type == Marker.TRIANGLE_LIST for m in on_screen(messages).values()))
    rig.set("reference", "time")
    rig.until(lambda: {group for group, _ in on_screen(messages)} == {"target", "status"})


def test_a_reader_of_markers_does_not_change_a_run(rig, tmp_path):
    settings = "scenario:=realistic", "duration:=20", "speed:=0", "--out"
    rig.run(*settings, tmp_path / "alone.csv").finish()
    messages = rig.listen("markers", MarkerArray, 50)
    watched = rig.run("paused:=true", *settings, tmp_path / "watched.csv")
    rig.until(lambda: messages)
    rig.call("clock_sim/resume")
    watched.finish()
    assert (tmp_path / "watched.csv").read_bytes() == (tmp_path / "alone.csv").read_bytes()
