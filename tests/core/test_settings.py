"""Settings as users type them, and scenarios as users save them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clock_bringup.experiment.experiment import Experiment
from clock_bringup.experiment.scenario import DEFAULTS, load_settings, scenario_text
from clock_core.errors import InputError
from command import ROOT, clock, refusal

HEAD = "/**:\n  ros__parameters:\n"


@pytest.fixture
def scenario(tmp_path):
    def load(text, **overrides):
        (tmp_path / "s.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings({"scenario": str(tmp_path / "s.yaml"), **overrides})

    return load


@pytest.mark.parametrize(
    ("text", "value"), [("2", 2.0), ("2.", 2.0), ("1e-3", 0.001), ("0.00001", 1e-5), ("1E-5", 1e-5)]
)
def test_a_number_is_the_same_double_however_it_comes(scenario, text, value):
    for settings in (
        load_settings({"kp": text}),
        scenario(f"{HEAD}    kp: {text}"),
        load_settings({"kp": value}),
    ):
        assert repr(settings["kp"]) == repr(value)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"kp": "true"}, "kp must be a number"),
        ({"kp": True}, "kp must be a number"),
        ({"kp": "nan"}, "kp must be a number"),
        ({"kp": "inf"}, "kp must be a number"),
        ({"kp": "-1"}, "from 0"),
        ({"kp": "0,5"}, "'0,5'"),
        ({"kp": ""}, "kp must be"),
        ({"period": "0"}, "period must be"),
        ({"seed": "1.5"}, "whole number"),
        ({"start_time": "25:61"}, "start_time must be.*25:61"),
        ({"start_time": "508"}, "H:MM"),
        ({"kpp": "1"}, "unknown setting 'kpp'; did you mean 'kp'"),
        ({"hour_joint.kpp": "1"}, "did you mean 'hour_joint.kp'"),
        ({"hour_jiont.kp": "1"}, "unknown joint 'hour_jiont'; did you mean 'hour_joint'"),
        ({"hour_joint.period": "1"}, "not set per joint"),
        ({"controller": "lqr"}, "one of .*pd, pi, pid.*a law file"),
        ({"scenario": "wal"}, "did you mean 'wall'"),
        ({"scenario": "gone.yaml"}, "does not exist"),
        ({"namespace": "my clock"}, "ROS name"),
        ({"makkar_r3": "200"}, "add energy"),
        ({"bend": "0.1"}, "mimic"),
        ({"reference": "cam", "tick": "0.5"}, "fit into one tick"),
        ({"scenario": "arm", "initial_position": "3"}, "outside its stops"),
        ({"controller": "fastest", "motor_torque": "inf"}, "needs a torque limit"),
    ],
)
def test_a_bad_setting_is_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        Experiment(**settings)


@given(
    st.sampled_from(list(DEFAULTS.declared)),
    st.text(max_size=8) | st.floats().map(str) | st.integers(-9, 9).map(str),
)
def test_any_text_is_taken_or_refused_by_name(name, text):
    try:
        assert Experiment(**{name: text}).machine.names
    except InputError as error:
        assert "\n" not in str(error)


def test_an_unquoted_time_in_a_scenario_is_a_time(scenario):
    assert scenario(f"{HEAD}    start_time: 5:08")["start_time"] == "5:08"


def test_the_command_line_overrides_the_scenario_and_a_bare_name_sets_every_joint():
    settings = load_settings({"scenario": "wall", "minute_joint.kp": "7", "kp": "3"})
    assert [settings.of(joint)["kp"] for joint in ("hour_joint", "minute_joint")] == [3, 7]
    assert settings.of("hour_joint")["kd"] == 0.3


@pytest.mark.parametrize(
    "text",
    [
        "hour_joint.kp: 2\nmount: Wall",
        f"{HEAD}    hour_joint:\n      kp: 2\n    mount: wall".replace("\n", "\r\n").encode(
            "utf-8-sig"
        ),
        f"# mine\n\n{HEAD}    hour_joint.kp: 2\n    mount: wall".encode("utf-16"),
        HEAD
        + "    mount: wall\n    hour_joint.kp: 1\n"
        + "a:\n  clock_controller:\n    ros__parameters: {hour_joint.kp: 2}\n",
        "/my_node:\n  ros__parameters: {gain: 3}\n"
        + HEAD
        + "    mount: wall\n    hour_joint.kp: 2",
        "/a/clock_controller:\n  ros__parameters:\n    hour_joint: {kp: 2.0, max_speed: .inf}\n    joints: auto\n"
        "    kp: per joint\n    mount: wall\n    start_type_description_service: true\n    use_sim_time: false",
    ],
    ids=["flat", "windows", "utf16", "by_node", "with_other_node", "dump"],
)
def test_scenarios_in_other_forms_apply(scenario, text):
    settings = scenario(text, namespace="b")
    assert (settings.of("hour_joint")["kp"], settings["mount"]) == (2, "wall")


@pytest.mark.parametrize("node", ["clock_controller", "**"])
def test_the_namespace_chooses_among_a_nodes_sections(scenario, node):
    sections = {"/**": "ki: 3", f"/left/{node}": "kp: 1, kd: 2", f"/right/{node}": "kp: 5"}
    text = "".join(f"{name}:\n  ros__parameters: {{{own}}}\n" for name, own in sections.items())
    for namespace, gains in {"left": [1, 2, 3], "/right": [5, 0.01, 3]}.items():
        assert [scenario(text, namespace=namespace)[key] for key in ("kp", "kd", "ki")] == gains
    with pytest.raises(InputError, match="/left and /right; choose one with namespace"):
        scenario(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "expected `name: value`"),
        ("kp:=2", "expected `name: value`"),
        ("kp: [1, 2]", "one value"),
        ("kp: {", r"s\.yaml"),
        ("a: &a {b: *a}", "recursive|nested"),
        ("scenario: wall", "another scenario"),
        ("/mine:\n  ros__parameters: {kp: 2}", "only has settings for mine"),
        ("/**:\n  ros_parameters: {kp: 2}", "ros__parameters"),
        (f"{HEAD}    kp: 1\n    kp: 2", "kp.*twice"),
    ],
)
def test_a_bad_scenario_is_named(scenario, text, cause):
    with pytest.raises(InputError, match=cause):
        scenario(text)


def test_a_scenarios_model_is_found_beside_it(scenario, tmp_path):
    assert scenario("model: robots/a.urdf")["model"] == str(tmp_path / "robots/a.urdf")


@given(st.floats(0, 1e9), st.sampled_from(["5:08", "17:08:30.5"]))
def test_a_written_scenario_reads_back_the_same(tmp_path_factory, kp, start_time):
    settings = load_settings(
        {"scenario": "arm", "elbow.kp": kp, "start_time": start_time, "max_effort": "inf"}
    )
    path = tmp_path_factory.getbasetemp() / "written.yaml"
    path.write_text(scenario_text(settings, "two\nlines"))
    assert load_settings({"scenario": str(path)}).given == settings.given | {"scenario": str(path)}


def test_help_lists_every_setting_and_mistakes_are_one_line():
    assert len(clock("--help").stdout.splitlines()) < 45
    assert clock("help", "kd").stdout.split()[:2] == ["kd:=0.01", "Derivative"]
    assert "cutoff:=4" in clock("help", ROOT / "examples/laws/observer.py").stdout
    text = clock("help", "all").stdout
    assert all(f" {name}:=" in text for name in DEFAULTS.declared)
    assert "did you mean 'simulate'" in refusal("simulte")
    assert "--bogus" in refusal("simulate", "--bogus")
    assert ".png" in refusal("simulate", "--plot", "a.txt")


@pytest.mark.parametrize(
    ("text", "gains"),
    [
        (f"{HEAD}    kp: 1\n/right/**:\n  ros__parameters: {{kp: 3}}", (1, 0.01)),
        (f"clock_controller:\n  ros__parameters: {{kp: 2, kd: 2}}\n{HEAD}    kp: 1", (1, 2)),
        (f"{HEAD}    kp: 1\n{HEAD}    kd: 0.5", (1, 0.5)),
        ("hour_joint: &g {kp: 1, kd: 0.3}\nminute_joint: {kp: 2, <<: *g}", (2, 0.3)),
    ],
    ids=["another_namespace", "later_wins", "two_blocks", "merge"],
)
def test_sections_resolve_as_in_rclpy(scenario, text, gains):
    own = scenario(text).of("minute_joint")
    assert (own["kp"], own["kd"]) == gains


@pytest.mark.parametrize(
    ("text", "value"), [("33.3rpm", 3.48717), ("90 deg/s", 1.5708), ("1RPM", 0.10472)]
)
def test_a_speed_may_have_its_unit(text, value):
    assert load_settings({"amplitude": text})["amplitude"] == pytest.approx(value, rel=1e-5)
