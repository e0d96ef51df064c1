"""Fits by replay recover what was simulated, by us or by MuJoCo, and say what they cannot."""

import numpy as np
import pytest
from scipy.signal import lfilter

import urdfs
from clock_lab import Experiment, InputError, identify, replay, simulate
from clock_lab.identification.swarm import swarm
from command import clock_json
from recordings import csv_text
from servo_logs import COUNT, FIGURES, SO101, SO101_TRUTH, flawed_fit, so101_log

CHIRP = {"reference": "chirp", "final_frequency": 2, "sweep_time": 8, "duration": 8}
LOAD = {"payload_mass": 0.5, "payload_radius": 0.1}
TRUTH = {"drive_kp": 12, "damping": 0.5, "friction": 0.06, "inertia": 0.004}
SERVO = {"model": "joint", "drive": "position", "motor_torque": 50, "encoder_counts": 4096}
ARM = {"model": "arm", "friction": 0.4, "damping": 0.2, "period": 0.01}


def goals(**changes):
    trace = simulate(**SERVO | LOAD | TRUTH | CHIRP | changes)
    return {
        "time": trace["time"],
        "reference": trace["joint.command"],
        "position": trace["joint.measured"],
    }


def torques(trace, joint="joint"):
    return {
        "time": trace["time"],
        "position": trace[f"{joint}.measured"],
        "torque": trace[f"{joint}.effort"],
    }


def assert_recovered(found, truth, within=0.05):
    for name, value in truth.items():
        assert found[name] == pytest.approx(value, rel=within)
        assert abs(found[name] - value) <= found[f"{name}_uncertainty"]


def test_mujocos_so101_gives_four_figures_a_joint_and_another_motion_replays_within_two_counts():
    result = identify(so101_log(0), model=SO101, fit=FIGURES)
    found = np.array([[joint[name] for name in FIGURES] for joint in result.joints.values()])
    assert found[2:] == pytest.approx(SO101_TRUTH[2:], rel=0.05)
    # The last two joints carry next to nothing, so little but the ratios of their figures shows.
    assert found[:2] / found[:2, :1] == pytest.approx(
        SO101_TRUTH[:2] / SO101_TRUTH[:2, :1], rel=0.05
    )
    assert all(result.joints[name]["inseparable"] for name in ("gripper", "wrist_roll"))
    for joint in replay(so101_log(1), result.experiment).joints.values():
        assert joint["max_difference"] < 2 * COUNT


def test_goals_and_positions_need_no_options_and_give_a_scenario_that_replays(tmp_path):
    (tmp_path / "log.csv").write_text(csv_text(goals()))
    load = [f"{name}:={value}" for name, value in LOAD.items()]
    found = clock_json(
        "identify", "log.csv", *load, "--out", "a.yaml", "--plot", "a.png", cwd=tmp_path
    )
    assert_recovered(found["joints"]["joint"], {"drive_kp": 12, "damping": 0.5})
    assert "drive:=position" in found["notices"][0]
    other = goals(reference="sine", amplitude=0.4, frequency=1.3)
    assert replay(other, tmp_path / "a.yaml").joints["joint"]["max_difference"] < 2 * COUNT
    assert (tmp_path / "a.png").stat().st_size > 5000


def test_a_servos_limit_on_speed_is_found_unasked():
    log = goals(reference="square", amplitude=0.6, frequency=0.7, drive_speed=4)
    result = identify(log, **LOAD)
    assert result.joints["joint"]["drive_speed"] == pytest.approx(4, rel=0.02)
    assert result.experiment.machine.joints[0].input_limit == np.inf  # the log never reaches it


def test_with_no_load_the_motion_is_right_and_a_notice_says_that_the_scale_is_not():
    result = identify(goals())
    assert result.joints["joint"]["rms_residual"] < COUNT
    assert any("unknown scale" in notice for notice in result.notices)


def test_several_joints_with_no_model_are_each_fitted_alone():
    log = goals(duration=4)
    both = {f"{j}.{q}": log[q] for j in "ab" for q in ("reference", "position")}
    result = identify(both | {"time": log["time"]}, fit=list(TRUTH), **LOAD)
    assert result.joints["a"] == result.joints["b"]
    with pytest.raises(InputError, match="--joint"):
        result.scenario()


def test_logs_with_their_own_settings_share_the_rest_and_a_fit_repeats():
    logs = [
        (goals(), LOAD),
        (goals(payload_mass=1, drive_kp=5), LOAD | {"payload_mass": 1, "drive_kp": 5}),
    ]
    result = identify(logs, fit=list(TRUTH))
    assert_recovered(result.joints["joint"], TRUTH)
    assert result.joints["joint"]["quality"] == "good"
    assert identify(logs, fit=list(TRUTH)).joints == result.joints


def test_bounds_hold_and_fix_takes_either_name():
    found = identify(
        goals(), fit="drive_kp=1..10,viscous,coulomb,inertia", fix="friction=0.06", **LOAD
    )
    assert found.joints["joint"]["drive_kp"] == pytest.approx(10, rel=0.01)
    assert "coulomb" not in found.joints["joint"]
    values = found.experiment.settings.of("joint")
    assert (values["friction"], values["damping"]) == (0.06, found.joints["joint"]["viscous"])


def test_figures_that_add_up_are_named_and_unbounded():
    found = identify(goals(), fit=[*TRUTH, "rotor_inertia"], **LOAD).joints["joint"]
    assert ["inertia", "rotor_inertia"] in found["inseparable"]
    assert found["inertia_uncertainty"] > found["inertia"]
    assert found["inertia"] + found["rotor_inertia"] == pytest.approx(0.004, rel=0.05)


def test_a_laws_gains_come_back():
    plant, gains = (
        {"model": "joint", "inertia": 0.02, "controller": "pid"},
        {"kp": 3, "ki": 2, "kd": 0.3},
    )
    trace = simulate(**plant | gains | CHIRP, amplitude=0.2, encoder_counts=16384)
    assert_recovered(identify(trace, fit=list(gains), **plant).joints["joint"], gains)


def test_a_term_that_the_regression_lacks_is_fitted_from_torques():
    truth = {"inertia": 0.02, "friction": 0.03, "damping": 0.05, "cogging": 0.02}
    trace = simulate(model="joint", kp=2, kd=0.2, encoder_counts=16384, **truth | CHIRP)
    assert_recovered(identify(torques(trace), fit=list(truth)).joints["joint"], truth)


def test_an_arms_link_mass_is_fitted_from_torques():
    truth = {"link_mass": 1.1, "friction": 0.4}
    trace = simulate(**ARM | CHIRP, elbow=truth, amplitude=0.4, sensor_noise=1e-4)
    found = identify(trace, **ARM, fit=[f"elbow.{name}" for name in truth]).joints
    assert list(found) == ["elbow"]
    assert_recovered(found["elbow"], truth, within=0.02)


def test_several_logs_of_torques_are_fitted_together():
    plant = {
        "model": "joint",
        "inertia": 0.02,
        "friction": 0.03,
        "damping": 0.05,
        "kp": 2,
        "kd": 0.2,
    }
    logs = [torques(simulate(**plant | CHIRP, amplitude=a, sensor_noise=1e-4)) for a in (0.3, 0.8)]
    assert_recovered(
        identify(logs).joints["joint"], {"inertia": 0.02, "coulomb": 0.03, "viscous": 0.05}
    )


def test_a_payload_that_a_log_of_torques_states_is_not_counted_twice():
    plant = {
        "model": "joint",
        "inertia": 0.02,
        "friction": 0.03,
        "damping": 0.05,
        "kp": 3,
        "kd": 0.3,
    }
    loads = [LOAD | {"payload_mass": mass} for mass in (0.2, 0.6)]
    logs = [(torques(simulate(**plant | CHIRP | load, sensor_noise=1e-4)), load) for load in loads]
    assert_recovered(identify(logs).joints["joint"], {"inertia": 0.02, "viscous": 0.05})


def test_the_papers_friction_curve_comes_back_from_a_slow_chirp():
    chirp = {"reference": "chirp", "amplitude": 0.1, "frequency": 0.02, "final_frequency": 1.5}
    trace = simulate("arm", **chirp, load_friction=0, sensor_noise=1e-5)
    [found] = identify(trace, friction_model="makkar").joints.values()
    truth, speeds = [0.5, 150, 50, 2, 100, 0.5], np.geomspace(1e-3, 1, 40)

    def curve(r1, r2, r3, r4, r5, r6):
        return (
            r1 * (np.tanh(r2 * speeds) - np.tanh(r3 * speeds))
            + r4 * np.tanh(r5 * speeds)
            + r6 * speeds
        )

    values, widths = (
        [found[f"makkar_r{i}{end}"] for i in range(1, 7)] for end in ("", "_uncertainty")
    )
    assert curve(*values) == pytest.approx(curve(*truth), rel=0.05)
    assert (np.abs(np.subtract(values, truth)) <= widths).all()


def test_the_truth_is_mostly_within_the_uncertainty_with_and_without_flaws():
    truth, value, width = np.concatenate([flawed_fit(seed) for seed in range(8)]).T
    assert np.mean(abs(value - truth) <= width) >= 0.9
    assert np.median(width / truth) < 0.1


def test_the_swarm_finds_the_lowest_of_many_dips_in_each_part():
    def costs(places):
        return (places - [1, -2]) ** 2 - 2 * np.cos(2 * np.pi * places)

    assert swarm(costs, np.full(2, -4.0), np.full(2, 4.0), 0)[0] == pytest.approx([1, -2], abs=0.1)


@pytest.mark.parametrize(
    ("fit", "cause"),
    [
        ("frction", "friction"),
        ("drive", "cannot be fitted"),
        ("amplitude", "cannot be fitted"),
        ("kp", "name the law"),
        ("knee.friction", "knee"),
        ("friction=0.1", "LOW..HIGH"),
        ("friction=2..1", "must rise"),
    ],
)
def test_a_mistake_in_fit_is_named(fit, cause):
    with pytest.raises(InputError, match=cause):
        identify(goals(duration=1), fit=fit)


# The regression, as its replay judges it.


def arm_log(**changes):
    trace = simulate(**ARM | CHIRP | {"final_frequency": 0.8}, amplitude=0.5, encoder_counts=2**16)
    log = {"time": trace["time"]}
    for name in trace.joints:
        effort = changes.get(name, lambda x: x)(trace[f"{name}.effort"])
        log |= {f"{name}.position": trace[f"{name}.measured"], f"{name}.effort": effort}
    return log


def test_a_robots_torque_offset_is_found_and_written_whatever_the_letter_case():
    log = {name.upper(): values for name, values in arm_log(elbow=lambda x: x + 0.2).items()}
    result = identify(log, model="arm")
    assert_recovered(result.joints["elbow"], {"torque_offset": -0.2, "coulomb": 0.4}, within=0.01)
    assert {joint["quality"] for joint in result.joints.values()} == {"good"}
    assert replay(log, result.experiment).joints["elbow"]["explained"] > 0.99


def test_a_log_of_other_joints_or_in_another_unit_is_refused():
    renamed = {name.replace(".", "_2."): values for name, values in arm_log().items()}
    with pytest.raises(InputError, match=r"elbow_2.*elbow"):
        identify(renamed, model="arm")
    with pytest.raises(InputError, match="far past the model's limit of 40"):
        identify(arm_log(shoulder_pitch=lambda x: 500 * x), model="arm")


def slide_log(friction, offset=0.0):
    """Trapezoids of speed, the same four times over, as on a machine tool's axis."""
    time = np.arange(6000) * 0.004
    speed = (
        np.interp(time % 6, np.arange(13) / 2, [0, 3, 3, 12, 12, 4, 0, -3, -3, -12, -12, -4, 0])
        / 100
    )
    force = 40 * np.gradient(speed, time) + friction(speed) - offset
    return {"time": time, "position_m": np.cumsum(speed) * 0.004 - speed * 0.002, "force_N": force}


def test_a_slides_offset_is_in_its_scenario():
    log = slide_log(lambda v: 10 * np.sign(v) + 80 * v, offset=6)
    experiment = identify(log).experiment
    assert experiment.settings.of("joint")["disturbance"] == pytest.approx(6, rel=0.01)
    assert replay(log, experiment).joints["joint"]["explained"] > 0.99


def test_friction_that_differs_by_direction_is_no_push_and_no_spring():
    found = identify(slide_log(lambda v: 10 * np.sign(v) + np.where(v > 0, 60, 120) * v)).joints[
        "joint"
    ]
    assert (found["pushes"], found["stiffness"]) == ([], 0)
    assert found["viscous_uncertainty"] > 5


def test_a_fit_that_does_not_replay_its_log_is_poor(tmp_path):
    """A motor that drives its load through a spring, fitted as one rigid joint."""
    parts = urdfs.link("a", 1, (0.01,) * 3), urdfs.link("b", 1, (0.03,) * 3)
    joints = urdfs.joint("motor", "a"), urdfs.joint("spring", "b", parent="a")
    rig = Experiment(
        model=urdfs.write(tmp_path / "a.urdf", *parts, *joints),
        spring={"motor_torque": 0, "stiffness": 20},
    )
    loop = {"controller": "pd", "kp": 20, "kd": 1, "period": 0.002, "amplitude": 0.1}
    trace = simulate(rig, **loop | CHIRP | {"final_frequency": 8})
    assert identify(torques(trace, "motor")).joints["joint"]["quality"] == "poor"


def test_the_uncertainty_covers_a_filter_on_the_angle():
    plant = {
        "model": "joint",
        "inertia": 0.02,
        "friction": 0.1,
        "damping": 0.05,
        "kp": 2,
        "kd": 0.2,
    }
    log = torques(simulate(**plant | CHIRP | {"final_frequency": 1.5}, period=0.005))
    kept = np.exp(-0.005 / 0.02)
    log["position"] = lfilter([1 - kept], [1, -kept], log["position"]).round(4)
    found = identify(log).joints["joint"]
    assert abs(found["inertia"] - 0.02) <= found["inertia_uncertainty"] < 0.002
