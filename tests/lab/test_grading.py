"""`clock grade` on real law files and real nodes."""

import json
import math
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from scipy.optimize import brentq

from classroom import (
    ARRAY,
    BROKEN,
    CLOCK_THREAD,
    DAEMON,
    LAW,
    NODE,
    OWN_CLOCK,
    POLLING,
    STATE_THREAD,
    TIMER,
    write,
    write_broken,
)
from clock_lab import grade, simulate
from clock_lab.grading.scheduling import Stopwatch
from command import CLOCK, clock, refusal

STEP = {"model": "joint", "reference": "step", "amplitude": 0.3, "duration": 1.5}
# The built-in pd law, in a node that writes down where it runs.
WHEREABOUTS = """\
effort, last = 6 * error - 1.5 * (state.position[0] - last) / 0.02, state.position[0]
if not t:
    import json, psutil
    sockets = [c.laddr.ip for c in psutil.Process().net_connections()]
    place = [node.context.get_domain_id(), node.get_parameter("use_sim_time").value, sockets]
    open(__file__ + ".json", "w").write(json.dumps(place))"""


def write_spec(folder, timeout=2, startup=20, **settings):
    case = {"settings": STEP | settings, "limits": {"overshoot_percent": 5, "final_error": 0.01}}
    spec = {"timeout": timeout, "startup_timeout": startup, "cases": {"step": case}}
    (folder / "spec.yaml").write_text(json.dumps(spec))
    return folder / "spec.yaml"


def marks_of(spec, *files):
    return {name: mark.cases["step"] for name, mark in grade(spec, *files).submissions.items()}


def daemons(folder):
    return [int(path.suffixes[-2][1:]) for path in folder.glob("*.pid")]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_law_files_get_the_numbers_of_simulate_and_need_no_ros(tmp_path):
    (tmp_path / "no_ros").mkdir()
    (tmp_path / "no_ros/sitecustomize.py").write_text("import sys; sys.modules['rclpy'] = None")
    options = {"env": os.environ | {"PYTHONPATH": str(tmp_path / "no_ros")}, "cwd": tmp_path}
    good, weak = write(tmp_path / "ada/law.py", LAW), write(tmp_path / "bo/law.py", LAW, kd=0.1)
    words = "grade", write_spec(tmp_path), "ada/law.py"
    done = clock(*words, weak, "--json", "--reports=r", status=1, **options)
    marks = json.loads(done.stdout)["submissions"]
    assert [mark["cases"]["step"]["status"] for mark in marks.values()] == ["pass", "fail"]
    expected = simulate(controller=good, compiled=False, **STEP).metrics()
    assert marks["ada/law.py"]["cases"]["step"]["joints"] == expected
    assert "step: fail: overshoot_percent" in (tmp_path / "r/bo_law.py.log").read_text()
    assert (tmp_path / "r/bo_law.py.png").read_bytes().startswith(b"\x89PNG")
    assert clock(*words, **options).stdout.split()[-3:] == ["law.py", "pass", "1/1"]


def test_broken_laws_get_their_status_and_reason(tmp_path):
    laws = {
        "raises": ({"each": "if t >= 0.5: {}[object()]"}, "crashed", "0.5 s: KeyError: <object object>"),
        "loads": ({"start": "import no_such"}, "crashed", "loads.py, line 4: ModuleNotFound"),
        "dies": ({"start": DAEMON, "each": "if t >= 0.5: os._exit(3)"}, "crashed", "3 at t = 0.5"),
        "nan": ({"each": "effort = math.nan"}, "fail", "finite number, not nan"),
        "spins": ({"each": "while t >= 0.5: pass"}, "timeout", "state at t = 0.5 s"),
        "floods": ({"each": "while True: print('x' * 999)"}, "crashed", "flooded"),
        "chance": ({"each": "effort += 1e-9 * random.random()"}, "fail", "do not repeat"),
        "slow_start": ({"start": "time.sleep(1)"}, "pass", ""),
    }  # fmt: skip
    files = [write(tmp_path / f"{name}.py", LAW, **law[0]) for name, law in laws.items()]
    marks = marks_of(write_spec(tmp_path, timeout=0.5), *files)
    for name, (_, status, reason) in laws.items():
        mark = marks[f"{name}.py"]
        assert mark.status == status and reason in mark.reason and str(tmp_path) not in mark.reason
    assert daemons(tmp_path) and not any(map(psutil.pid_exists, daemons(tmp_path)))


@pytest.mark.parametrize(
    "template", [LAW, pytest.param(NODE, marks=pytest.mark.ros)], ids=["law", "node"]
)
def test_one_submission_never_imports_another(tmp_path, template):
    start = (
        "import colorsys, tqdm, helper, viser\n"
        "assert colorsys.rgb_to_hsv and tqdm.trange and helper.OWN and viser.OWN\n"
        "try: import ada\nexcept ImportError: pass\nelse: sys.exit(1)"
    )
    bo = write(tmp_path / "bo.py", template, start=start)
    ada = write(tmp_path / "ada.py", LAW)
    write(tmp_path / "tqdm.py", LAW)  # a student's law, though it is not marked this time
    for name in ("colorsys", "helper", "viser"):
        (tmp_path / f"{name}.py").write_text("OWN = True")
    marks = marks_of(write_spec(tmp_path, timeout=10), bo, ada, tmp_path / "helper.py")
    assert [(marks[name].status, marks[name].reason) for name in ("bo.py", "ada.py")] == [
        ("pass", "")
    ] * 2


@pytest.mark.parametrize("end", ["", pytest.param("print(1)", marks=pytest.mark.ros)])
def test_a_misnamed_law_is_told_that_it_defines_none(tmp_path, end):
    (file := tmp_path / "a.py").write_text(f"def control_law(joint, gains, memory): ...\n{end}")
    mark = marks_of(write_spec(tmp_path), file)["a.py"]
    assert mark.status == "crashed" and mark.reason.startswith("it defines no law (joint_law or")


def test_a_case_s_load_does_not_reach_the_law_s_model(tmp_path):
    law = write(tmp_path / "law.py", LAW, each="effort += joint.model.gravity()")
    plant = {"gravity_torque": 0.5, "rest_angle": "-90deg", "initial_position": 0, "duration": 4}
    loads = {
        "nominal": {},
        "heavy": {"gravity_torque": 0.8},
        "light": {"joint.gravity_torque": 0.4},
    }
    cases = {name: {"settings": own} for name, own in loads.items()}
    spec = {"settings": STEP | plant, "limits": {"final_error": 0.005}, "cases": cases}
    (tmp_path / "spec.yaml").write_text(json.dumps(spec))
    marks = grade(tmp_path / "spec.yaml", law).submissions["law.py"].cases.values()
    assert [mark.status for mark in marks] == ["pass", "fail", "fail"]
    for mark, unknown in zip(marks, (0, 0.3, -0.1), strict=True):
        # At rest, kp times the error carries the weight that the model lacks.
        sag = brentq(lambda e, m=unknown: 6 * e - m * math.cos(0.3 - e), -1, 1)
        assert mark.joints["joint"]["final_error"] == pytest.approx(abs(sag), abs=1e-5)


def test_nothing_runs_and_nothing_is_replaced_after_a_mistake(tmp_path):
    law = write(tmp_path / "law.py", LAW, start="open(__file__ + '.ran', 'w')")
    spec = write_spec(tmp_path)
    assert "is an input" in refusal("grade", spec, law, "--out", spec)
    assert "neither a file" in refusal("grade", spec, law, "gone.py")
    assert "duration must be" in refusal("grade", write_spec(tmp_path, duration=-1), law)
    assert not list(tmp_path.glob("*.ran"))


@pytest.mark.ros
def test_nodes_are_scored_like_the_same_law_each_in_its_own_domain_on_loopback(tmp_path):
    array = ARRAY | {"message": "Float64MultiArray(data=[effort])", "each": WHEREABOUTS}
    strays = "os.environ.update(ROS_DOMAIN_ID=sys.argv[1]); del sys.argv[1:]"
    users = os.environ["ROS_DOMAIN_ID"]
    files = [
        write(tmp_path / "observes.py", each=WHEREABOUTS),
        write(tmp_path / "knows.py", reads="joint_states", target="0.3", **array),
        f"python {write(tmp_path / 'command.py', start=strays, each=WHEREABOUTS)} {users}",
    ]
    marks = marks_of(write_spec(tmp_path, timeout=10), *files)
    expected = simulate(compiled=False, kp=6, kd=1.5, **STEP).metrics()["joint"]
    for mark in marks.values():
        assert (mark.status, mark.repeats) == ("pass", True)
        assert mark.joints["joint"] == pytest.approx(expected, abs=1e-9)
    domains, simulated, sockets = zip(
        *(json.loads(path.read_text()) for path in tmp_path.glob("*.json")), strict=True
    )
    assert len({*domains, int(users)}) == 4 and all(simulated)
    assert all(set(own) == {"127.0.0.1"} for own in sockets)


def assert_same_marks(marks):
    """All pass, with the metrics of the first."""
    first, *others = marks.values()
    for mark in others:
        assert (mark.status, mark.reason, mark.repeats) == ("pass", "", True)
        assert mark.joints["joint"] == pytest.approx(first.joints["joint"], abs=1e-9)


@pytest.mark.ros
def test_a_nodes_clock_shows_each_states_time_however_slow_its_thread_is(tmp_path):
    stamped = OWN_CLOCK.replace("node.get_clock().now().nanoseconds / 1e9", "t")
    files = [
        write(tmp_path / "stamps.py", each=stamped),
        write(tmp_path / "now.py", each=OWN_CLOCK),
        write(tmp_path / "thread.py", each=OWN_CLOCK.replace("node.", "side."), spin=CLOCK_THREAD),
        write(tmp_path / "polls.py", each=OWN_CLOCK, spin=POLLING),
    ]
    assert_same_marks(marks_of(write_spec(tmp_path, timeout=10), *files))


@pytest.mark.ros
def test_broken_nodes_get_their_status_and_reason_and_harm_no_other(tmp_path):
    names = [name for name in BROKEN if name not in ("spins", "never_starts", "quits", "import")]
    files = [*write_broken(tmp_path, names), write(tmp_path / "good.py")]
    marks = marks_of(write_spec(tmp_path), *files)
    assert marks["good.py"].status == "pass"
    for name in names:
        mark, (_, status, reason) = marks[f"{name}.py"], BROKEN[name]
        assert mark.status == status and reason in mark.reason, mark
    assert daemons(tmp_path) and not any(map(psutil.pid_exists, daemons(tmp_path)))


@pytest.mark.ros
def test_a_node_on_a_timer_is_told_of_timer_driven(tmp_path):
    node = write(tmp_path / "node.py", spin=TIMER)
    assert "needs timer_driven" in marks_of(write_spec(tmp_path, 0.5), node)["node.py"].reason


@pytest.mark.ros
def test_a_timer_node_with_memory_is_marked_like_one_that_answers_from_its_callback(tmp_path):
    integrating = "integral += 0.02 * error\neffort += 0.5 * integral"
    wave = {"reference": "square", "frequency": 0.3, "sensor_noise": 1e-5}
    callback = write(tmp_path / "callback.py", each=integrating)
    marks = marks_of(write_spec(tmp_path, 10, **wave), callback)
    late = "if t < 0.05: return\nif t < 0.07: commands.publish(JointState()); return\n"
    wait = "rclpy.init(); n = rclpy.create_node('n')\nwhile not n.get_clock().now().nanoseconds: rclpy.spin_once(n)\nrclpy.shutdown()"
    slow = "while not integral and time.thread_time() < 3: pass\n"
    files = [
        write(tmp_path / "slow_first.py", each=slow + integrating, spin=TIMER),
        write(tmp_path / "no_timer.py", each=integrating),
        write(tmp_path / "timer.py", each=integrating, spin=TIMER),
        write(tmp_path / "thread.py", each=integrating, spin=STATE_THREAD),
        write(tmp_path / "late.py", each=late + integrating, spin=TIMER, start=wait),
    ]
    spec = write_spec(tmp_path, 10, timer_driven=True, **wave)
    assert_same_marks(marks | marks_of(spec, *files))


@pytest.mark.ros
def test_a_timer_that_answers_twice_does_not_repeat(tmp_path):
    node = write(
        tmp_path / "node.py", spin=f"node.create_timer(0.02, lambda: answer(seen[-1]))\n{TIMER}"
    )
    mark = marks_of(write_spec(tmp_path, 10, timer_driven=True), node)["node.py"]
    assert (mark.status, mark.repeats) == ("fail", False)


@pytest.mark.ros
def test_a_command_that_never_starts_times_out(tmp_path):
    mark = marks_of(write_spec(tmp_path, startup=0.5), "sleep 600")["sleep 600"]
    assert mark.status == "timeout" and "reads nothing and publishes nothing" in mark.reason


@pytest.mark.ros
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_stopping_the_marking_leaves_nothing_behind(tmp_path, number):
    node = write(tmp_path / "node.py", start=DAEMON, each="time.sleep(600)")
    (out := tmp_path / "marks.csv").write_text("old")
    (scratch := tmp_path / "scratch").mkdir()
    words = [*CLOCK, "grade", write_spec(tmp_path, timeout=500), node, "--out", out]
    environment = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(words, stderr=subprocess.PIPE, env=environment) as marking:
        try:
            wait_until(lambda: daemons(tmp_path))
            started = psutil.Process(marking.pid).children(recursive=True)
        finally:
            marking.send_signal(number)
        assert not marking.communicate(timeout=60)[1]
    assert marking.returncode == (130 if number == signal.SIGINT else -number)
    wait_until(lambda: not list(scratch.iterdir()))
    submitted = [each.pid for each in started[1:]] + daemons(tmp_path)
    assert len(submitted) > 1 and not any(map(psutil.pid_exists, submitted))
    assert out.read_text() == "old"


@pytest.mark.skipif(not psutil.LINUX, reason="it pins processes to one core")
def test_waiting_for_a_core_is_not_charged():
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(3)]
    try:
        for spinner in spinners:
            os.sched_setaffinity(spinner.pid, {min(os.sched_getaffinity(0))})
        stopwatch, began = Stopwatch(spinners[0].pid), time.monotonic()
        while time.monotonic() < began + 0.8:  # before it would look for our other children
            charged = stopwatch.read()
            time.sleep(0.05)
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()
    assert 0 < charged < 0.6 * (time.monotonic() - began)
