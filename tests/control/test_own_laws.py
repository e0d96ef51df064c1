"""Users' laws: the same file gives the same bits, and the same messages, in every engine."""

import math
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from textwrap import dedent

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clock_bringup.experiment.scenario import load_settings, scenario_text
from clock_control.law.loading import BUILT_IN
from clock_lab import InputError, simulate, sweep
from command import ROOT, clock, clock_json, read_rows, refusal

COPIED = [name for name in BUILT_IN if name not in ("row", "hooke")]
LEAKY = """
    from dataclasses import dataclass

    @dataclass
    class Gains:
        kp: float = 1.0
        leak: float = 0.5
        rate: float = 0.3

    @dataclass
    class Memory:
        integral: float = 0.0

    def joint_law(joint, gains, memory):
        error = joint.target - joint.position
        memory.integral += (error - gains.leak * memory.integral) * joint.period
        return gains.kp * error + memory.integral - gains.rate * joint.velocity
"""


@pytest.fixture
def law(tmp_path):
    def write(text, name="law.py"):
        (tmp_path / name).write_text(dedent(text).lstrip())
        return str(tmp_path / name)

    return write


def both_engines(scenario="default", compiles=True, **settings):
    """The trace, which must be the same compiled and interpreted."""
    trace = simulate(scenario, **settings)
    assert any("plain Python" in notice for notice in trace.notices) != compiles, trace.notices
    plain = simulate(scenario, compiled=False, **settings)
    assert np.array_equal(trace.rows, plain.rows, equal_nan=True)
    return trace


@pytest.mark.parametrize("name", COPIED)
def test_a_copy_of_a_built_in_law_gives_its_trace(name, tmp_path):
    copy = shutil.copy(BUILT_IN[name], tmp_path / "mine.py")
    settings = {"reference": "sine", "mount": "wall", "motor_torque": 0.5, "duration": 3}
    mine = both_engines("realistic", controller=copy, **settings)
    theirs = simulate("realistic", controller=name, **settings)
    assert np.array_equal(mine.rows, theirs.rows, equal_nan=True)
    assert np.ptp(mine["hour_joint.position"]) > 0.1


@pytest.mark.ros
@pytest.mark.parametrize("name", COPIED)
def test_a_copy_gives_that_trace_live(name, rig, tmp_path):
    copy = shutil.copy(BUILT_IN[name], tmp_path / "mine.py")
    words = "scenario:=realistic", "reference:=sine", "duration:=2"
    rig.run(*words, f"controller:={copy}", "speed:=0", "--out", tmp_path / "a.csv").finish()
    simulate("realistic", controller=name, reference="sine", duration=2, compiled=False).save(
        tmp_path / "b.csv"
    )
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()


@pytest.mark.parametrize("name", ["textbook_pid", "lead", "sliding_mode", "observer"])
def test_the_examples_compile_and_tell_the_time(name):
    trace = both_engines(controller=ROOT / f"examples/laws/{name}.py", duration=15)
    assert all(found["settling_time"] < 10 for found in trace.metrics().values())


def test_a_law_follows_its_own_equation(law):
    trace = both_engines(
        controller=law(LEAKY), motor_torque="inf", duration=2, leak=2, **{"gains.rate": 0.4}
    )
    error, integral, expected = trace.error("hour_joint"), 0.0, []
    velocity = np.diff(trace["hour_joint.position"], prepend=0) / 0.02
    for e, v in zip(error, velocity, strict=True):
        integral += (e - 2 * integral) * 0.02
        expected.append(e + integral - 0.4 * v)
    assert trace["hour_joint.effort"] == pytest.approx(expected, abs=1e-12)


def test_a_gain_that_shares_a_settings_name_needs_its_prefix(law, tmp_path):
    layer = {"rate": 2, "hour_joint.gains.rate": 3, "gains.leak": 4, "kd": 5}
    settings = load_settings({"controller": law(LEAKY), **layer})
    own = settings.of("hour_joint")
    assert [own["rate"], own["gains.rate"], settings["gains.rate"], own["leak"]] == [2, 3, 0.3, 4]
    (tmp_path / "s.yaml").write_text(text := scenario_text(settings, ""))
    assert "gains.leak: 4" in text
    assert load_settings({"scenario": tmp_path / "s.yaml"}).of("hour_joint")["gains.rate"] == 3
    assert "leak" not in load_settings({"scenario": tmp_path / "s.yaml", "controller": "pd"}).given
    with pytest.raises(InputError, match=r"did you mean 'gains\.leak'"):
        load_settings({"controller": law(LEAKY), "gains.leek": 1})


def test_a_scenario_finds_its_law_beside_it_or_takes_the_command_lines(law, tmp_path):
    law(LEAKY)
    named, bare = law("controller: law.py\nleak: 2", "a.yaml"), law("leak: 2", "b.yaml")
    assert load_settings({"scenario": named})["leak"] == 2
    assert load_settings({"scenario": bare, "controller": tmp_path / "law.py"})["leak"] == 2


@pytest.mark.parametrize("prelude", ["", "print(end='')"], ids=["compiled", "interpreted"])
def test_each_run_of_a_sweep_starts_with_fresh_memory(law, prelude):
    file = law(LEAKY.replace("        error =", f"        {prelude}\n        error ="))
    grid = {"leak": [0.0, 3.0], "hour_joint.gains.rate": [0.2, 0.5], "payload_mass": [0, 0.1]}
    result = sweep(controller=file, duration=3, **grid)
    assert any("print()" in notice for notice in result.notices) == bool(prelude)
    for at in np.ndindex(2, 2, 2):
        point = {key: values[i] for (key, values), i in zip(grid.items(), at, strict=True)}
        for name, found in simulate(controller=file, duration=3, **point).metrics().items():
            assert result.joints[name]["rms_error"][at] == found["rms_error"]


def test_a_global_variable_does_not_outlive_a_run(law):
    file = law("""
        total = 0.0
        def joint_law(joint, gains, memory):
            global total
            total += 1e-4
            return total
    """)
    errors = sweep(controller=file, duration=1, seed=range(6)).joints["hour_joint"]["rms_error"]
    assert set(errors) == {
        simulate(controller=file, duration=1).metrics()["hour_joint"]["rms_error"]
    }


def test_an_interpreted_sweep_runs_in_several_processes(law, tmp_path):
    file = law(f"""
        import os, pathlib, time
        import numpy as np
        FOLDER = pathlib.Path({str(tmp_path)!r})
        def joint_law(joint, gains, memory):
            if joint.first:
                (FOLDER / f"pid{{os.getpid()}}").touch()
                for _ in range(600):  # until another process has started too
                    if len(list(FOLDER.glob("pid*"))) < min(2, os.cpu_count()):
                        time.sleep(0.05)
            return np.tanh(np.array([[0.1]]) @ [joint.target - joint.position])
    """)
    sweep(controller=file, duration=0.1, seed=range(8))
    assert len(list(tmp_path.glob("pid*"))) >= min(2, os.cpu_count())


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return 1 / (joint.time - 0.5)", r"line 4, for hour_joint at t = 0.5 s: ZeroDivisionError"),
        ("return max(0, math.sqrt(0.49 - joint.time))", r"line 4.*t = 0.5 s: ValueError"),
        ("return 1 / math.exp(1420 * joint.time)", r"line 4.*t = 0.5 s: OverflowError"),
        ("return math.nan if joint.time > 0.49 else 0.0", r"line 4.*t = 0.5 s.*not nan"),
        ("return (0.49 - joint.time) ** 0.5", r"line 4.*t = 0.5 s.*not a complex"),
        ("return [0.0][int(2 * joint.time)]", r"line 4.*t = 0.5 s: IndexError"),
        ("if joint.time < 0.49:\n        return 0.0", r"t = 0.5 s.*not None; is a `return` missing"),
        ("if joint.time < 0.49:\n        x = 0.0\n    return x", r"line 6.*t = 0.5 s: UnboundLocalError"),
        ("assert joint.time < 0.49, 'late'\n    return 0.0", r"line 4.*AssertionError: late"),
        ("return '1'", r"line 4.*t = 0 s.*not a str"),
        ("return joint.angle", r"line 4.*AttributeError.*angle"),
        ("memory.sum = 1.0\n    return 0.0", r"line 4.*AttributeError.*sum"),
        ("gains.kp = 1.0\n    return 0.0", r"line 4.*cannot set gains.kp"),
        ("while joint.time > 0.49 and (1 / (joint.time - 0.5)):\n        pass\n    return 0", r"line 4.*t = 0.5 s: ZeroDiv"),
        ("return 1 +", r"line 4: SyntaxError"),
        ("return 0.0\nimport absent", r"line 5: ModuleNotFoundError"),
    ],
)  # fmt: skip
def test_a_mistake_gives_one_message_in_every_engine(law, body, message):
    file = law(f"import math\n\ndef joint_law(joint, gains, memory):\n    {body}\n")
    messages = set()
    for run in (
        lambda: simulate(controller=file, duration=1),
        lambda: simulate(controller=file, duration=1, compiled=False),
        lambda: sweep(controller=file, duration=1, seed=[0, 1]),
    ):
        with pytest.raises(InputError, match=rf"law\.py, .*{message}") as caught:
            run()
        messages.add(str(caught.value))
    assert len(messages) == 1


@pytest.mark.ros
def test_a_mistake_ends_a_live_run_with_the_same_line(law, rig):
    file = law("def joint_law(joint, gains, memory):\n    return 1 / (joint.time - 0.5)")
    run = rig.run(f"controller:={file}", "speed:=0")
    run.finish(2)
    assert refusal("simulate", f"controller:={file}") in run.output.splitlines()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x = 1", "must define either joint_law"),
        ("def joint_law(joint): return 0", r"must take \(joint, gains, memory\)"),
        ("class Gains:\n    k: float\ndef joint_law(j, g, m): return 0", "Gains.k needs a default"),
        ("class Gains:\n    k = 'a'\ndef joint_law(j, g, m): return 0", "Gains.k must be a finite"),
        ("def machine_law(j, g, m, model): return [0, 0]", "returns nothing"),
        ("def machine_law(j, g, m, model): j['hour'].command = 0", "unknown joint 'hour'"),
    ],
)
def test_a_file_that_breaks_the_contract_is_told_how(law, text, cause):
    with pytest.raises(InputError, match=cause):
        simulate(controller=law(text), duration=0.1)


def test_an_edit_to_a_law_its_module_or_its_data_is_seen_at_once(law, tmp_path):
    text = """
        import pathlib
        import shaping
        SCALE = float(pathlib.Path(__file__).with_name("scale.txt").read_text())
        def joint_law(joint, gains, memory):
            return {} * SCALE * shaping.shape(0.001)
    """
    for own, imported, read in [(1, 1, 1), (2, 1, 1), (2, 3, 1), (2, 3, 5)]:
        law(f"FACTOR = {imported}\ndef shape(x):\n    return FACTOR * x", "shaping.py")
        law(f"{read}", "scale.txt")
        trace = both_engines(controller=law(text.format(own)), duration=0.1)
        assert trace["hour_joint.effort"][0] == pytest.approx(0.001 * own * imported * read)


def test_a_damaged_or_unusable_cache_costs_only_time(law, tmp_path):
    code = dedent("""
        import sys
        from clock_bringup.experiment.experiment import Experiment
        from clock_core.compiling.compiler import compiled
        from clock_core.maths.mechanics import clip
        from clock_lab.simulation.engines import compiled_law
        assert compiled_law(Experiment(**{"controller": sys.argv[1]})).address
        assert compiled(clip)(3.0, 2.0) == 2.0
    """)

    def compile_with(cache, prelude=""):
        environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
        subprocess.run(
            [sys.executable, "-c", prelude + code, law(LEAKY)], env=environment, check=True
        )

    compile_with(tmp_path / "cache")
    cached = [*(tmp_path / "cache").rglob("*.nbc"), *(tmp_path / "cache").rglob("*.nbi")]
    assert len(cached) == 4
    for file in cached[:3]:
        file.write_bytes(file.read_bytes()[:100])
    compile_with(tmp_path / "cache")
    compile_with(law("", "a_file_and_no_folder"))
    assert not [*ROOT.glob("clock_core/**/*.nbi")]  # where Numba would put it, to go stale
    full_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))\n"
    compile_with(tmp_path / "full", full_disk)


@pytest.fixture(scope="module")
def arithmetic(tmp_path_factory):
    path = tmp_path_factory.mktemp("laws") / "law.py"
    path.write_text(
        dedent("""
            import math
            class Gains:
                power = 2.0
            def joint_law(joint, gains, memory):
                x = abs(joint.target - joint.position) + 0.1
                a = x**2 + x**3 + x**0.5 + 2**x + x**gains.power + math.pow(x, -1)
                b = math.exp(x) + math.tanh(x) + math.log(x) + math.atan2(x, 2) + math.erf(x)
                while b > 1:
                    b *= 0.7
                return (a * 1e6 % 1 + b * 1e6 // 3 % 1 + b * 1e9 % 1 + min(round(x), 0.5)) / 99
        """)
    )
    return path


@given(st.floats(-3, 3), st.floats(-2, 2))
def test_powers_and_math_have_pythons_bits(arithmetic, power, start):
    both_engines(controller=arithmetic, power=power, initial_position=start, duration=2)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("memory.count += 0.5", "a field of int to hold float64 on line 7"),
        ("memory.x = memory.x * 1.5", "assignment to the whole of .x"),
        ("memory.x[0] = np.tanh(joint.time)", r"np.tanh() on line 7"),
        ("memory.x[0] = math.hypot(joint.time, 1)", "math.hypot()"),
    ],
)
def test_what_would_differ_when_compiled_is_interpreted(law, line, reason):
    file = law(f"""
        import math
        import numpy as np
        class Memory:
            count: int = 0
            x = (0.001, 0.0)
        def joint_law(joint, gains, memory):
            {line}
            return 0.001 * (memory.count + memory.x[0])
    """)
    assert reason in both_engines(controller=file, compiles=False, duration=0.2).notices[-1]


def test_a_machine_law_has_names_arrays_and_the_model(law):
    file = law("""
        from dataclasses import dataclass
        from clock_control import declare
        MINUTE = "minute_joint"

        @dataclass
        class Gains:
            k: tuple = ((1.0, 0.0), (0.0, 2.0))
            damping_rate: float = declare(4.0, per_joint=True)

        class Memory:
            calls: int = 0

        def machine_law(joints, gains, memory, model):
            memory.calls += 1
            errors = [joint.target - joint.position for joint in joints]
            for joint in joints:
                i = joint.index
                wanted = gains.k[i, 0] * errors[0] + gains.k[i, 1] * errors[1]
                wanted -= gains.damping_rate[i] * joint.velocity
                joint.command = model.inertia(i, i) * wanted + model.gravity(i)
            if memory.calls == 1:
                joints[MINUTE].command = 0.25
    """)
    settings = {"controller": file, "reference": "step", "duration": 20}
    trace = both_engines("wall", k="[4, 0, 0, 9]", **settings, **{"minute_joint.damping_rate": 6})
    assert trace["minute_joint.effort"][0] == 0.25
    time = trace["time"]
    assert trace.error("hour_joint") == pytest.approx((1 + 2 * time) * np.exp(-2 * time), abs=0.02)
    swept = sweep("wall", k=[np.eye(2), np.diag([4, 9])], damping_rate=[4, 6], **settings)
    assert (
        swept.joints["hour_joint"]["rms_error"][1, 0] == trace.metrics()["hour_joint"]["rms_error"]
    )


@dataclass
class Stiffness:
    k: float = 0.1


def test_a_function_is_a_law_and_sees_the_present_values():
    damping = 0.01

    def mine(joint, gains: Stiffness, memory):
        return gains.k * (joint.target - joint.position) - damping * joint.velocity

    assert np.array_equal(both_engines(controller=mine).rows, simulate().rows)
    damping = 0.2
    assert np.array_equal(simulate(controller=mine, k=0.5).rows, simulate(kp=0.5, kd=0.2).rows)
    rough = sweep(controller=lambda j, g, m: float(np.sign(j.target)), duration=1, seed=[0, 1])
    assert rough.joints["hour_joint"]["peak_effort"].tolist() == [0.1, 0.1]


@pytest.mark.ros
def test_a_laws_gains_are_live_parameters_and_its_memory_restarts(law, rig):
    file = law("""
        class Gains:
            level = 0.01
            rate = (0.0, 0.0)
        class Memory:
            count: int = 0
        def joint_law(joint, gains, memory):
            memory.count += 1
            return gains.level + gains.rate[1] + 0.02 * (memory.count == 1)
    """)
    states = rig.listen()
    rig.run(f"controller:={file}")
    assert rig.get("law_gains") == ["level", "gains.rate"]
    assert rig.set("hour_joint.gains.level", 0.04).successful
    assert rig.set("gains.rate", [0.0, 0.01]).successful
    rig.until(lambda: states and list(states[-1].effort) == [0.05, 0.02])
    assert "restart with" in rig.set("controller", "/tmp/other.py").reason
    assert "list of 2" in rig.set("gains.rate", [1.0]).reason
    states.clear()
    rig.call("clock_sim/reset")
    rig.until(lambda: any(state.effort[1] == pytest.approx(0.04) for state in states))


@pytest.mark.ros
def test_a_law_runs_in_a_lone_node_with_no_numba(law, rig, tmp_path):
    file = law("import sys\nassert 'numba' not in sys.modules\n" + dedent(LEAKY) + "    assert 0")
    rig.controller_alone(f"controller:={file}", "leak:=2", "start_time:='5:08'")
    rig.run(
        "controller:=none",
        "speed:=0",
        "duration:=1",
        "namespace:=" + rig.namespace,
        "--out",
        tmp_path / "a.csv",
    ).finish()
    offline = simulate(
        controller=file.replace("law.py", os.path.basename(law(LEAKY, "same.py"))),
        leak=2,
        duration=1,
    )
    assert np.array_equal(read_rows(tmp_path / "a.csv"), offline.rows)


def test_the_commands_take_a_laws_gains(law):
    file = f"controller:={law(LEAKY)}"
    found = clock_json(
        "sweep", file, "leak:=0:2:3", "gains.rate:=0.2,0.4", "duration:=5", "--metric", "rms_error"
    )
    assert found["grid"] == {"leak": [0, 1, 2], "gains.rate": [0.2, 0.4]}
    assert (
        "the law's gain is gains.rate" in clock("simulate", file, "rate:=1", "duration:=1").stderr
    )
    assert "does not use kd" in clock("simulate", file, "kd:=1", "duration:=1").stderr
    assert math.isfinite(found["joints"]["hour_joint"]["rms_error"])
