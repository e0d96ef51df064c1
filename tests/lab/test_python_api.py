"""The Python API: experiments, results, stepping, python-control's systems, and the notebook."""

import copy
import dataclasses
import inspect
import json
import pickle
from argparse import ArgumentParser
from importlib import import_module

import control
import nbclient
import nbformat
import numpy as np
import pandas
import polars
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import clock_lab
from clock_lab import Experiment, InputError, Simulation, simulate
from command import ROOT, clock, read_rows

CHIRP = {"controller": "open_loop", "reference": "chirp", "amplitude": 2, "duration": 8}
CHIRP |= {"frequency": 0.5, "final_frequency": 4, "sweep_time": 8}
LEAD = control.tf([8, 40], [1, 60])


@pytest.fixture(scope="module")
def frame():
    trace = simulate("servo", **CHIRP)
    names = {"time": "time", "angle [rad]": "disc_joint.measured", "volts": "disc_joint.voltage"}
    return pandas.DataFrame({name: trace[column] for name, column in names.items()})


def test_from_a_log_to_a_tuned_law_with_no_file(frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rig = clock_lab.Experiment("servo", kp={"disc_joint": 3.5})
    fit = clock_lab.identify(frame, rig)
    tuned = clock_lab.tune(fit.experiment)
    figure = clock_lab.simulate(tuned.experiment).plot()

    sim = clock_lab.Simulation(rig)
    state = sim.reset(seed=0)
    state = sim.step([1.0])

    system = clock_lab.linearize(rig).to_control()
    trace = clock_lab.simulate(rig, controller=control.tf([8, 40], [1, 60]))

    [found], truth = fit.joints.values(), clock_lab.inspect(rig).joints["disc_joint"]
    assert found["speed_gain"] == pytest.approx(truth["speed_gain"], rel=0.03)
    assert tuned.joints["disc_joint"]["overshoot_percent"] <= 5
    curve = figure.axes[0].lines[0]
    angles = simulate(tuned.experiment)["disc_joint.position"]
    assert np.array_equal(curve.get_ydata(), angles[: len(curve.get_ydata())])
    assert state.time == sim.period
    assert state.position.shape == state.velocity.shape == (1,)
    assert system.input_labels == ["disc_joint_voltage"]
    assert system.output_labels == system.state_labels
    assert np.isfinite(trace["disc_joint.position"]).all()
    assert not list(tmp_path.iterdir())


def test_the_notebook_runs_and_writes_nothing(tmp_path):
    book = nbformat.read(ROOT / "examples/from_log_to_law.ipynb", 4)
    nbclient.execute(book, cwd=tmp_path, timeout=300)
    outputs = [output for cell in book.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 2
    assert sum("text/html" in output.get("data", {}) for output in outputs) >= 2
    assert not list(tmp_path.iterdir())


def test_an_experiment_is_frozen_and_replace_leaves_it_alone():
    rig = Experiment("wall", kp={"hour_joint": 2}, duration=2)
    before = simulate(rig).rows
    with pytest.raises(dataclasses.FrozenInstanceError):
        rig.settings = None
    assert not np.array_equal(simulate(rig.replace(friction=0.01)).rows, before)
    assert np.array_equal(simulate(rig).rows, before)
    assert np.array_equal(simulate("wall", duration=2, **{"hour_joint.kp": 2}).rows, before)


CHANGES = {
    "kp": [0.3, {"hour_joint": 1.0}],
    "payload_mass": [0.1],
    "command_delay": [0.03],
    "sensor_noise": [0.001],
    "controller": ["pid", "feedforward"],
    "controller_model": ["default"],
    "reference": ["sine"],
    "period": [0.01],
    "start_time": ["3:30"],
    "max_effort": [0.02],
    "track": ["position"],
    "seed": [3],
    "duration": [0.3],
}


@given(
    st.lists(
        st.sampled_from([(k, v) for k in CHANGES for v in CHANGES[k]]),
        max_size=5,
        unique_by=lambda pair: pair[0],
    )
)
def test_replacing_step_by_step_equals_building_at_once(changes):
    rig = Experiment("wall", duration=0.5)
    for name, value in changes:
        rig = rig.replace(**{name: value})
    whole = Experiment("wall", **{"duration": 0.5} | dict(changes))
    assert np.array_equal(simulate(rig).rows, simulate(whole, compiled=False).rows)


def test_a_change_rebuilds_only_what_it_touches():
    rig = Experiment(model="arm")
    delayed, loaded = rig.replace(sensor_noise=0.001), rig.replace(payload_mass=0.2)
    assert delayed.machine is rig.machine and delayed.control is rig.control
    assert rig.replace(amplitude=0.2).plant is rig.plant
    assert loaded.machine.robot is rig.machine.robot


@pytest.mark.parametrize("scenario", ["realistic", "arm_coupled", "servo"])
def test_experiments_and_traces_can_be_pickled_and_saved(scenario, tmp_path):
    rig = Experiment(scenario, duration=1)
    trace = simulate(rig)
    rig.save(tmp_path / "rig.yaml")
    for other in (pickle.loads(pickle.dumps(rig)), copy.deepcopy(rig), tmp_path / "rig.yaml"):
        assert np.array_equal(simulate(other).rows, trace.rows, equal_nan=True)
    assert pickle.loads(pickle.dumps(trace)).metrics() == trace.metrics()


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("scenario", ["realistic", "arm_coupled", "servo", "geared"])
def test_stepping_with_a_runs_commands_gives_its_bits(scenario, compiled):
    rig = Experiment(scenario, duration=1, command_delay=0, seed=4)
    trace, sim = simulate(rig), Simulation(rig, compiled=compiled)
    commands = np.transpose([trace[trace.info[name].input_column] for name in sim.driven])
    for _ in range(2):
        states = [sim.reset(), *map(sim.step, commands[:-1])]
        assert [state.time for state in states] == trace["time"].tolist()
        for field, column in (("position", "measured"), ("reference", "reference")):
            wanted = np.transpose([trace[f"{name}.{column}"] for name in sim.joints])
            assert np.array_equal([getattr(state, field) for state in states], wanted)


@pytest.mark.parametrize(
    "commands", [[1.0], [1.0, np.nan], "fast", {"elbow": 1}, {"hour_joint": 1}]
)
def test_a_bad_step_is_refused_and_changes_nothing(commands):
    sim = Simulation(compiled=False)
    with pytest.raises(InputError, match="hour_joint"):
        sim.step(commands)
    assert sim.step({"hour_joint": 0, "minute_joint": 0}).time == sim.period


SYSTEMS = {
    "lead": LEAD,
    "gain": control.tf([3], [1]),
    "pid": control.tf([0.1, 2, 3], [0.01, 1, 0]),
    "state space": control.ss(LEAD),
    "discrete": control.sample_system(LEAD, 0.002, "zoh"),
    "delay": control.tf([2], [1, 0], 0.002),
}


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_system_gives_python_controls_commands(name):
    system = SYSTEMS[name]
    trace = simulate("servo", controller=system, period=0.002, duration=1, supply_voltage=1e3)
    sampled = (
        system
        if system.isdtime(strict=True)
        else control.tf(system.num, system.den, 0).sample(0.002, "tustin")
        if name == "gain"
        else system.sample(0.002, "tustin")
    )
    error = trace["disc_joint.reference"] - trace["disc_joint.measured"]
    wanted = control.forced_response(sampled, inputs=error).outputs
    assert trace["disc_joint.voltage"] == pytest.approx(wanted, abs=1e-8)
    assert not [notice for notice in trace.notices if "plain Python" in notice]


def test_a_system_has_python_controls_margins():
    rig = Experiment("servo", controller=LEAD)
    period = rig.machine.period
    plant = control.tf(clock_lab.linearize(rig).to_control()[0, 0].sample(period))
    gain, phase, *_ = control.stability_margins(LEAD.sample(period, "tustin") * plant, method="frd")
    found = clock_lab.margins(rig).joints["disc_joint"]
    assert (found["gain_margin"], found["phase_margin_deg"]) == pytest.approx((gain, phase), 1e-3)


@pytest.mark.ros
def test_a_saved_system_runs_live_with_the_same_bits(rig, tmp_path):
    experiment = Experiment("servo", controller=LEAD, duration=1)
    experiment.save(saved := tmp_path / "lead.yaml")
    rig.run(f"scenario:={saved}", "speed:=0", "--out", tmp_path / "live.csv").finish()
    assert np.array_equal(read_rows(tmp_path / "live.csv"), simulate(experiment).rows)


def test_a_system_can_be_swept_tuned_and_set_per_joint():
    swept = clock_lab.sweep("servo", controller=[LEAD, 2 * LEAD], duration=2)
    alone = simulate("servo", controller=2 * LEAD, duration=2).metrics()["disc_joint"]
    assert swept.joints["disc_joint"]["rms_error"][1] == alone["rms_error"]
    tuned = clock_lab.tune("servo", controller=LEAD, duration=2, goal="rms_error")
    assert tuned.joints["disc_joint"]["rms_error"] < alone["rms_error"]
    trace = simulate(controller={"hour_joint": LEAD}, duration=1)
    assert trace["hour_joint.effort"].any() and not trace["minute_joint.effort"].any()


@pytest.mark.parametrize(
    ("system", "cause"),
    [
        (control.tf([1, 1], [1]), "more zeros than poles"),
        (control.tf([1], [1, -0.5], 0.5), "dt is 0.5 s"),
        (control.ss(-np.eye(2), np.eye(2), np.eye(2), 0), "one input"),
        (control.tf([1], np.ones(15)), "over the limit"),
    ],
)
def test_a_system_that_cannot_run_is_refused(system, cause):
    with pytest.raises(InputError, match=cause):
        Experiment(controller=system)


def test_dot_and_clip_compile_and_a_slow_numpy_law_is_told_of_them(tmp_path):
    body = "clip(dot((1.0, -0.4), (joint.target - joint.position, joint.velocity)), -0.05, 0.1)"
    traces = []
    for source in ("clock_control", "numpy"):
        (law := tmp_path / f"with_{source}.py").write_text(
            f"from {source} import clip, dot\n"
            f"def joint_law(joint, gains, memory):\n    return {body}\n"
        )
        traces.append(simulate(controller=law, duration=2))
    assert traces[0].rows == pytest.approx(traces[1].rows, abs=1e-9)
    assert not traces[0].notices
    assert "`dot` and `clip` from clock_control" in traces[1].notices[0]


def test_arrays_and_frames_are_logs(frame, tmp_path):
    frame.to_csv(tmp_path / "log.csv", index=False)
    wanted = clock_lab.report(tmp_path / "log.csv").rows
    arrays = {name: frame[name].to_numpy() for name in frame}
    lists = {name: values.tolist() for name, values in arrays.items()}
    spans = frame.set_index(pandas.to_timedelta(frame["time"], "s")).drop(columns="time")
    for log in (frame, arrays, lists, polars.DataFrame(arrays), frame.set_index("time"), spans):
        assert clock_lab.report(log).rows == pytest.approx(wanted, nan_ok=True, abs=1e-8)
    with pytest.raises(InputError, match="has the shape"):
        clock_lab.report(arrays | {"angle [rad]": arrays["angle [rad]"][1:]})
    with pytest.raises(InputError, match="a log is a path"):
        clock_lab.report(np.zeros((9, 3)))


RESULTS = {
    "simulate": lambda: simulate(duration=5),
    "inspect": lambda: clock_lab.inspect(duration=5),
    "margins": lambda: clock_lab.margins(duration=5),
    "linearize": lambda: clock_lab.linearize(duration=5),
    "sweep kp:=0.1,1": lambda: clock_lab.sweep(kp=[0.1, 1], duration=5),
    "tune start_time:=5:08": lambda: clock_lab.tune(start_time="5:08", duration=5),
}


@pytest.mark.parametrize("command", RESULTS)
def test_a_result_shows_itself_as_its_command_does(command):
    result = RESULTS[command]()
    assert f"{result}\n" == clock(*command.split(), "duration:=5").stdout
    assert result._repr_html_().count("<table>") == sum(bool(t.rows) for t in result.tables())
    assert json.dumps(result.to_dict())
    assert list(result.to_pandas()) == result.to_polars().columns == list(result.columns())
    if hasattr(result, "plot"):
        mine = Figure()
        assert result.plot(mine) is mine and mine.axes[0].lines
        assert result.plot()._repr_png_().startswith(b"\x89PNG")


def test_a_sweeps_frame_has_a_row_for_each_run():
    result = clock_lab.sweep(kp=[0.5, 1, 2], kd=[0.2, 0.4], duration=10)
    table = result.to_pandas().pivot(index="kp", columns="kd", values="hour_joint.rms_error")
    assert np.array_equal(table, result.joints["hour_joint"]["rms_error"])


def test_a_joints_name_stays_text_in_a_notebook():
    trace = clock_lab.Trace(["<b>x"], np.zeros((3, 6)))
    assert "<b>" not in trace._repr_html_()


def test_sweep_and_tune_take_the_band():
    swept = clock_lab.sweep(kp=[1, 2], kd=0.4, band="10%", duration=10)
    alone = simulate(kp=1, kd=0.4, duration=10).metrics("10%")["hour_joint"]["settling_time"]
    assert swept.joints["hour_joint"]["settling_time"][0] == alone
    tuned = clock_lab.tune(start_time="5:08", duration=10, band="10%")
    again = simulate(tuned.experiment).metrics("10%")
    assert tuned.joints["hour_joint"]["settling_time"] == again["hour_joint"]["settling_time"]


@pytest.mark.parametrize("name", ["sweep", "tune", "margins", "linearize", "identify", "grade"])
def test_each_option_of_a_command_has_its_argument(name):
    import_module(f"clock_lab.cli.commands.{name}").add_arguments(parser := ArgumentParser())
    options = {action.dest for action in parser._actions if action.option_strings}
    options -= {"help", "json", "out", "plot"}  # these are the result's methods
    arguments = inspect.signature(getattr(clock_lab, name)).parameters
    assert {"friction_model" if o == "friction" else o for o in options} <= arguments.keys()


def test_dir_lists_the_api_and_each_name_is_documented():
    assert {"Experiment", "Simulation", "simulate", "overlay"} <= set(dir(clock_lab))
    assert all(getattr(clock_lab, name).__doc__ for name in dir(clock_lab))
