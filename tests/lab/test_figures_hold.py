"""What `margins` and `tune` print is true of the simulation, or they refuse."""

import os
import shutil

import numpy as np
import pytest
import yaml

from clock_bringup.experiment.scenario import bundled_scenarios, load_settings, save_scenario
from clock_core.model.urdf import bundled_models
from clock_lab import InputError, identify, linearize, margins, simulate, tune
from clock_lab.linear import law as linear_law
from clock_lab.linear import plant
from clock_lab.tuning import search
from command import ROOT
from robots import PUBLIC
from urdfs import joint, link, write

ARMS = {"arm": ("arm", 0.005), "ur5": (PUBLIC["ur5"], 0.002)}
GAIN_SETS = int(os.environ.get("GAIN_SETS", "3"))  # for each arm; the full check takes 20
ARM_STEP = {"model": "arm", "period": 0.005, "gravity": 0, "controller": "pd"}
ARM_STEP |= {"reference": "step", "amplitude": 0.15}
STEP = {"model": "joint", "reference": "step", "amplitude": 0.3, "duration": 4}
GAINS = "class Gains:\n    kp = 1.0\n    kd = 0.4\n"
PD = "(gains.kp * e - gains.kd * joint.velocity)"


@pytest.fixture
def brief_search(monkeypatch):
    monkeypatch.setattr(search, "POPULATION", 16)
    monkeypatch.setattr(search, "ROUNDS", 8)


def law_file(path, *body, memory="unused = 0.0", gains=GAINS):
    lines = "".join(f"    {line}\n" for line in ("e = joint.target - joint.position", *body))
    path.write_text(
        f"{gains}class Memory:\n    {memory}\ndef joint_law(joint, gains, memory):\n{lines}"
    )
    return path


def dies_out(given, duration, scenario="default", **delays):
    """True if a tiny step's swing shrinks, in the simulation."""
    trace = simulate(scenario, **given | delays | {"amplitude": 1e-6, "duration": duration})
    speeds = np.abs([trace[f"{name}.velocity"] for name in trace.metrics()]).max(axis=0)
    _, early, _, late = (part.max() for part in np.array_split(speeds, 4))
    return late < 1e-10 or late < min(early, 1e-2)


def stable_gains(arm, seed):
    """PD gains for each joint's own inertia, in a random pose, that give a stable loop."""
    (model, period), random = ARMS[arm], np.random.default_rng(seed)
    given = ARM_STEP | {"model": model, "period": period, "amplitude": 0, "friction": 0}
    names = [name.removesuffix(".effort") for name in linearize(**given).inputs]
    for name in names:
        angle = random.uniform(0.2, 1.0)
        given |= {f"{name}.offset": angle, f"{name}.initial_position": angle}
    inertias = np.linalg.inv(linearize(**given).B[len(names) :]).diagonal()
    for top in 0.3 / period * 0.9 ** np.arange(40):
        for name, inertia in zip(names, inertias, strict=True):
            rate, damping = top * random.uniform(0.3, 1), random.uniform(0.5, 1)
            given |= {f"{name}.kp": inertia * rate**2, f"{name}.kd": 2 * damping * inertia * rate}
        if all((found := margins(**given).joints)[name]["stable"] for name in names):
            return given, {name: found[name]["delay_margin"] for name in names}
    raise AssertionError("no stable gains")


@pytest.mark.parametrize("seed", range(GAIN_SETS))
@pytest.mark.parametrize("arm", ARMS)
def test_an_arm_survives_its_delay_margin_and_no_more(arm, seed):
    given, found = stable_gains(arm, seed)
    weakest = min(found, key=found.get)
    least, duration = found[weakest], 6000 * given["period"]
    assert dies_out(given, duration, command_delay=0.9 * least)
    assert dies_out(given, duration, **{f"{weakest}.command_delay": 0.9 * least})
    is_common = len(set(found.values())) == 1
    key = "command_delay" if is_common else f"{weakest}.command_delay"
    assert not dies_out(given, duration, **{key: 1.1 * least})


def test_a_delay_in_all_joints_can_be_ten_times_worse_than_in_one():
    gains = {"shoulder_yaw": (374.1, 16.1), "shoulder_pitch": (113.8, 12.1)}
    gains |= {"upper_arm_roll": (0.7312, 0.05157), "elbow": (7.495, 0.9367)}
    given = dict(ARM_STEP)
    for name, (kp, kd) in gains.items():
        given |= {f"{name}.kp": kp, f"{name}.kd": kd}
    [margin] = {each["delay_margin"] for each in margins(**given).joints.values()}
    given |= {"offset": 0.15, "initial_position": 0.15}
    assert dies_out(given, 20, **{"elbow.command_delay": 10 * margin})
    assert dies_out(given, 20, command_delay=0.98 * margin)
    assert not dies_out(given, 20, command_delay=1.02 * margin)


def test_a_row_turns_unstable_when_every_clock_is_late_by_the_margin():
    given = {"count": 3, "initial_spread": 1e-7, "reference": "step", "amplitude": 0}
    margin = min(each["delay_margin"] for each in margins("row", **given).joints.values())
    assert dies_out(given, 200, "row", command_delay=0.95 * margin)
    assert not dies_out(given, 200, "row", command_delay=1.05 * margin)


@pytest.mark.parametrize("kd", [1.0, 1.5])
def test_a_margin_under_one_period_allows_for_the_hold(kd):
    given = {"model": "joint", "inertia": 0.02, "kp": 1, "kd": kd, "reference": "step"}
    margin = margins(amplitude=0, **given).joints["joint"]["delay_margin"]
    assert dies_out(given, 100, command_delay=0.98 * margin)
    assert not dies_out(given, 100, command_delay=1.02 * margin)


def test_tune_keeps_a_delay_margin_for_all_joints_at_once(tmp_path, brief_search):
    result = tune(min_delay_margin=0.02, goal="rms_error", duration=1, **ARM_STEP)
    assert min(each["delay_margin"] for each in result.joints.values()) >= 0.02
    result.save(tmp_path / "tuned.yaml")
    there = {"offset": 0.15, "initial_position": 0.15}
    assert dies_out(there, 40, tmp_path / "tuned.yaml", command_delay=0.019)


def slow_law(folder, every):
    skip = f"if round(joint.time / joint.period) % {every}: return joint.previous_command"
    return law_file(folder / "slow.py", skip, f"return {PD}")


@pytest.mark.parametrize("every", [2, 3, 5, 7, 15, 120])
def test_a_law_that_acts_every_few_periods_is_refused(tmp_path, monkeypatch, every):
    with pytest.raises(InputError, match="one period to another"):
        margins(controller=slow_law(tmp_path, every))
    monkeypatch.setattr(linear_law, "_check_linear", lambda *_: None)
    with pytest.raises(InputError, match="does not follow the linear model"):
        margins(controller=slow_law(tmp_path, every))


@pytest.mark.parametrize("given", [{"kp": 1, "kd": 0.3}, {"model": "arm"}])
def test_a_wrong_model_of_the_plant_is_caught_by_the_simulation(monkeypatch, given):
    exact = plant.plant_jacobians
    monkeypatch.setattr(plant, "plant_jacobians", lambda *x: (exact(*x)[0], 1.3 * exact(*x)[1]))
    with pytest.raises(InputError, match="does not follow the linear model"):
        margins(**given)


@pytest.mark.parametrize(
    ("update", "memory"),
    [
        ("memory.k += 6 * e * e * joint.period", "k = 1.0"),
        ("memory.k += (6 * e * e - 0.001 * (memory.k - 1)) * joint.period", "k = 1.0"),
        ("memory.k = 1.0 if joint.first else max(memory.k, 3 * abs(e))", "k = 0.0"),
        ("memory.k = max(memory.k, 1 + int(abs(e) > 0.5))", "k: int = 1"),
    ],
    ids=["high gain", "leaky", "peak", "latch"],
)
def test_a_law_whose_gain_depends_on_the_run_is_refused(tmp_path, update, memory):
    law = law_file(tmp_path / "adaptive.py", update, f"return memory.k * {PD}", memory=memory)
    with pytest.raises(InputError, match="adaptive gain"):
        margins(controller=law)


@pytest.mark.parametrize("law", ["position", "lead", "observer", "textbook_pid", "sliding_mode"])
@pytest.mark.parametrize(
    "given",
    [
        {"scenario": "realistic"},
        {"scenario": "servo", "track": "velocity", "amplitude": 20},
        {"scenario": "arm", "track": "velocity", "reference": "step", "amplitude": 0.05},
        {"backlash": 0.01, "rotor_inertia": 1e-4, "disturbance": 0.01, "kick": 1e-3},
        {"command_delay": 0.513, "max_effort": 1e-3},
    ],
    ids=["noise", "speed", "speed under gravity", "backlash", "unstable"],
)
def test_sound_loops_are_not_refused(law, given):
    controller = law if law == "position" else ROOT / f"examples/laws/{law}.py"
    assert margins(controller=controller, **given).joints


@pytest.mark.parametrize("scenario", sorted(bundled_scenarios().keys() - {"pendulum"}))
def test_the_bundled_scenarios_have_margins(scenario):
    assert margins(scenario).joints


def test_tune_prints_no_margin_that_the_gains_found_do_not_have(tmp_path, brief_search):
    gains = (
        f"from clock_control import declare\n{GAINS}    rate: float = declare(0.0, tune=(5, 9))\n"
    )
    body = "memory.k += gains.rate * e * e * joint.period", f"return memory.k * {PD}"
    law = law_file(tmp_path / "adaptive.py", *body, memory="k = 1.0", gains=gains)
    result = tune(controller=law, **STEP)
    assert np.isnan(result.joints["joint"]["delay_margin"])
    assert any("more delay" in notice for notice in result.notices)


def test_a_tuned_speed_loop_stays_settled_despite_its_encoder(tmp_path):
    result = tune("servo", track="velocity", controller="pi", amplitude=20, duration=1)
    result.save(tmp_path / "tuned.yaml")
    printed = result.joints["disc_joint"]
    assert printed["settling_time"] < 0.03
    written = simulate(tmp_path / "tuned.yaml").metrics()["disc_joint"]
    for name in written.keys() & printed.keys() - {"rms_error"}:
        assert written[name] == pytest.approx(printed[name])
    longer = simulate(tmp_path / "tuned.yaml", duration=1000).metrics()["disc_joint"]
    assert longer["settling_time"] == printed["settling_time"]
    assert longer["overshoot_percent"] == pytest.approx(printed["overshoot_percent"], abs=0.1)


def test_figures_that_no_gains_keep_for_longer_come_with_their_duration(tmp_path, brief_search):
    result = tune(
        **STEP | {"disturbance": 1000, "disturbance_time": 6, "disturbance_duration": 0.1}
    )
    assert "duration of 4 s" in " ".join(result.notices)
    result.save(tmp_path / "tuned.yaml")
    written = simulate(tmp_path / "tuned.yaml").metrics()["joint"]
    assert written["settling_time"] == result.joints["joint"]["settling_time"]


def written_values(path):
    return yaml.safe_load(path.read_text())["/**"]["ros__parameters"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A folder with a file for each setting that names one, and the working directory in it."""
    (folder := tmp_path / "project" / "out").mkdir(parents=True)
    monkeypatch.chdir(folder.parent)
    write(folder.parent / "rotor.urdf", link("rotor", 1, [0.02] * 3), joint("j", "rotor"))
    law_file(folder.parent / "lag.py", f"return {PD}")
    (folder / "nominal.yaml").write_text("inertia: 0.03\n")
    (folder.parent / "move.csv").write_text("time,j.position\n0,0\n1,0.3\n")
    files = {"model": "rotor.urdf", "controller": "lag.py", "trajectory": "move.csv"}
    return files | {"controller_model": folder / "nominal.yaml", "motor_torque": 1, "duration": 4}


@pytest.mark.parametrize("command", ["tune", "identify"])
def test_a_written_scenario_moves_with_its_files(tmp_path, project, brief_search, command):
    if command == "tune":
        result = tune(goal="rms_error", **project)
    else:
        result = identify(simulate(compiled=False, **project), **project)
    result.save("out/written.yaml")
    before = simulate("out/written.yaml", compiled=False, duration=2).rows
    os.chdir(tmp_path)
    moved = (tmp_path / "project").rename(tmp_path / "moved") / "out/written.yaml"
    assert str(tmp_path) not in moved.read_text()
    assert written_values(moved)["controller_model"] == "nominal.yaml"
    assert np.array_equal(simulate(moved, compiled=False, duration=2).rows, before, equal_nan=True)


def test_a_written_path_is_no_bundled_name_and_survives_a_link(tmp_path, project):
    shutil.copy("rotor.urdf", "arm")
    assert "arm" in bundled_models()
    save_scenario(load_settings({"model": "./arm"}), "", "own.yaml")
    save_scenario(load_settings({"model": "arm"}), "", "bundled.yaml")
    models = [written_values(tmp_path / f"project/{x}.yaml")["model"] for x in ("own", "bundled")]
    assert models == ["./arm", "arm"]
    (tmp_path / "link").symlink_to(tmp_path / "project/out")
    save_scenario(load_settings({"model": "rotor.urdf"}), "", tmp_path / "link/s.yaml")
    assert os.path.samefile(
        load_settings({"scenario": tmp_path / "link/s.yaml"})["model"], "rotor.urdf"
    )
