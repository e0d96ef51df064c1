"""Reading a spec, telling submissions apart, and the pieces of marking that start nothing."""

import csv
import math
import socket
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

from classroom import LAW, write
from clock_lab import InputError, simulate
from clock_lab.grading import processes as domains
from clock_lab.grading import submissions
from clock_lab.grading.marks import CaseMark, Marks, SubmissionMark
from clock_lab.grading.reports import Reports, draw_case
from clock_lab.grading.spec import read_spec
from clock_lab.grading.submissions import Submission, find_submissions
from clock_lab.grading.watch import Failure, RunOutcome
from clock_lab.grading.worker import CaseResult, mark_case
from command import ROOT

STEP = "settings: {model: joint, reference: step, amplitude: 0.3, duration: 3}\n"


def spec(folder, text):
    (folder / "spec.yaml").write_text(text)
    return read_spec(folder / "spec.yaml")


def test_a_time_stays_a_time_and_a_case_wins_over_the_top(tmp_path):
    found = spec(
        tmp_path,
        """
timeout: 3 s
settings: {start_time: 9:41, duration: 2}
limits: {hour_joint.settling_time: 4, settling_time: 1.5s}
cases:
  9:41:
  no:
    settings: {start_time: 5:08, hour_joint: {friction: 0.01}}
    limits: {overshoot_percent: 5%, minute_joint: {final_error: 1deg}}
""",
    )
    first, second = found.cases
    assert (found.allowances.timeout, first.name, second.name) == (3, "9:41", "no")
    assert [case.experiment().settings["start_time"] for case in found.cases] == ["9:41", "5:08"]
    assert second.experiment().settings.of("hour_joint")["friction"] == 0.01
    assert second.limits == {
        "hour_joint": {"settling_time": 4, "overshoot_percent": 5},
        "minute_joint": {
            "settling_time": 1.5,
            "overshoot_percent": 5,
            "final_error": math.pi / 180,
        },
    }


def test_paths_are_from_the_specs_folder(tmp_path):
    (tmp_path / "rod.xacro").write_bytes((ROOT / "examples/models/rod.urdf.xacro").read_bytes())
    (tmp_path / "bench.yaml").write_text("/**:\n  ros__parameters: {period: 0.01}")
    text = "cases: {a: {settings: {model: rod.xacro, scenario: bench.yaml, duration: 1}}}"
    [case] = spec(tmp_path, text).cases
    assert case.experiment().settings["model"] == str(tmp_path / "rod.xacro")
    assert case.periods == 100


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "named cases"),
        ("cases: [a, b]", "`name: value` entries at line 1"),
        ("cases: {a: {", "expected the node content"),
        ("cases: {a: , a: }", "'a' is given twice"),
        ("timout: 3\ncases: {a: }", "did you mean 'timeout'"),
        ("timeout: -1\ncases: {a: }", "timeout must be a number"),
        ("cases: {a: {limit: {}}}", "case 'a': unknown key 'limit'"),
        ("cases: {a: {limits: {overshot_percent: 5}}}", "did you mean 'overshoot_percent'"),
        ("cases: {a: {limits: {settling_time: 1,5}}}", "unknown metric '5'"),
        ("cases: {a: {limits: {settling_time: .nan}}}", "settling_time must be a number"),
        ("cases: {a: {limits: {peak_effort: 3V}}}", "in N·m, not '3V'"),
        ("cases: {a: {limits: {settling_time: [1, 2]}}}", "must be one value"),
        ("cases: {a: {limits: {elbow.rms_error: 1}}}", "unknown joint 'elbow'"),
        ("cases: {a: {settings: {durtion: 1}}}", "did you mean 'duration'"),
        ("cases: {a: {settings: {model: gone.urdf}}}", "does not exist"),
        ("cases: {a: {settings: {scenario: wal}}}", "did you mean 'wall'"),
        ("cases: {a: {settings: {network: subnet}}}", "marking sets network"),
        ("cases: {a: {settings: {controller: pid}}}", "marking sets controller"),
        ("cases: {a: {settings: {start_time: now}}}", "would not repeat"),
        ("cases: {a: {settings: {motor_torque: 0}}}", "no joint has a motor"),
        ("cases: {a: {settings: {duration: 1e8}}}", "over the limit"),
        ("cases: {a: {band: wide}}", "the band must be"),
        ("cases: &c {<<: *c}", "nested without end"),
    ],
)
def test_a_bad_spec_is_refused_in_one_line(tmp_path, text, cause):
    with pytest.raises(InputError, match=r"^\S*spec.yaml: [^\n]*$") as refusal:
        spec(tmp_path, text)
    assert cause in str(refusal.value)


def test_a_law_keeps_its_gains_unless_they_were_set_for_it(tmp_path):
    law = str(write(tmp_path / "law.py", LAW, kp=7.0))
    (tmp_path / "tuned.yaml").write_text("/**:\n  ros__parameters: {controller: law.py, kp: 3}")
    cases = spec(
        tmp_path,
        """
cases:
  for another law: {settings: {scenario: wall}}
  for this law: {settings: {scenario: tuned.yaml}}
  by the case: {settings: {scenario: wall, kp: 2, gains.leak: 0.5, gains.absent: 1}}
""",
    ).cases
    found = [case.under_law(law).settings.of("hour_joint") for case in cases]
    assert [(each["kp"], each["leak"]) for each in found] == [(7, 0), (3, 0), (2, 0.5)]


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("def joint_law(j, g, m): ...", "law"),
        ("from mine import pid as machine_law", "law"),
        ("try:\n  joint_law = make()\nexcept Exception: pass", "law"),
        ("import rclpy\ndef joint_law(j, g, m): ...", "law"),
        ("import rclpy\ndef joint_law(j, g, m): ...\nrclpy.init()", "node"),
        ("import rclpy  # def joint_law\nclass A:\n  def joint_law(self): ...\nA()", "node"),
        ("from mine import main\nmain()", "node"),
    ],
)
def test_laws_are_told_from_nodes_without_running_them(tmp_path, source, kind):
    (tmp_path / "a.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\n{source}")
    assert find_submissions([tmp_path / "a.py"])[0].kind == kind
    assert not (tmp_path / "ran").exists()


def test_without_ros_a_node_is_refused_and_a_law_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(submissions, "has_ros", lambda: False)
    assert find_submissions([write(tmp_path / "law.py", LAW)])[0].kind == "law"
    with pytest.raises(InputError, match="ROS 2 is not installed"):
        find_submissions([write(tmp_path / "node.py")])


def test_commands_and_wrong_paths(tmp_path):
    (tmp_path / "report.pdf").touch()
    script, report = find_submissions(["python3 node.py --kp '1 2'", tmp_path / "report.pdf"])
    assert script.words == (sys.executable, "node.py", "--kp", "1 2")
    assert "neither a Python file nor an executable" in report.fault
    for wrong, cause in [(tmp_path, "is a folder"), ("gone.py", "neither a file"), ("'", "quot")]:
        with pytest.raises(InputError, match=cause):
            find_submissions([wrong])


@given(st.sets(st.lists(st.sampled_from("ab"), min_size=1, max_size=4).map("/".join), min_size=1))
def test_files_of_one_name_are_named_apart(paths):
    unnamed = [Submission(path[-1], "law", ROOT / path) for path in sorted(paths)]
    named = submissions._named_apart(unnamed)
    assert len({each.name for each in named}) == len(paths)
    assert all(str(each.path).endswith(each.name) for each in named)


def test_reports_have_safe_names_of_their_own(tmp_path):
    names = ["a/node.py", "a_node.py", "A_node.py", "../../x", "x" * 300]
    stems = Reports(tmp_path, names)._stems.values()
    assert len({stem.name.lower() for stem in stems}) == len(names)
    assert all(stem.parent == tmp_path and len(stem.name) < 200 for stem in stems)


def test_a_domain_in_use_is_passed_over(monkeypatch):
    with domains.free_domain() as held, domains.free_domain() as used:
        assert held != used
    monkeypatch.setattr(domains, "DOMAINS", (held, used))
    monkeypatch.setenv("ROS_DOMAIN_ID", str(held))
    with socket.socket(type=socket.SOCK_DGRAM) as node:
        node.bind(("127.0.0.1", 7414 + 250 * used))  # as a domain's third process does
        with pytest.raises(InputError, match="in use"), domains.free_domain():
            pass


def step_trace(kd):
    settings = {"model": "joint", "reference": "step", "amplitude": 0.3, "duration": 3}
    return simulate(compiled=False, kp=3, kd=kd, **settings)


def test_limits_are_inclusive_and_a_missing_metric_fails(tmp_path):
    good, ringing = RunOutcome(step_trace(1.0), None), RunOutcome(step_trace(0.1), None)
    settles = round(good.trace.metrics()["joint"]["settling_time"], 2)
    [case] = spec(tmp_path, f"{STEP}cases: {{a: {{limits: {{settling_time: {settles}}}}}}}").cases
    assert mark_case(case, lambda: good)[0].status == "pass"
    mark, _ = mark_case(case, lambda: ringing)
    assert (mark.status, mark.reason) == ("fail", "no settling_time, as it never settles")
    case.limits["joint"]["settling_time"] -= 1e-6
    assert mark_case(case, lambda: good)[0].status == "fail"


def test_nothing_of_runs_that_differ_enters_the_mark(tmp_path):
    [case] = spec(tmp_path, STEP + "cases: {a: }").cases
    one, other = RunOutcome(step_trace(1.0), None), RunOutcome(step_trace(1.0 + 1e-12), None)
    lost = RunOutcome(None, Failure("timeout", "no answer", doubtful=True))

    def mark(*runs):
        return mark_case(case, iter(runs).__next__)[0]

    assert mark(one, other) == mark(other, one) == CaseMark("fail", mark(one, other).reason, False)
    assert (
        "pid"
        not in mark(*(RunOutcome(None, Failure("crashed", f"pid {n}")) for n in (1, 2))).reason
    )
    assert mark(lost, one, lost, one).status == "pass"
    assert mark(lost, lost).status == "timeout"


def test_text_stays_text_in_the_csv(tmp_path):
    mark = CaseMark("fail", '@a,"b"\n', True, {"=j": {"rms_error": 0.1}})
    Marks({"=SUM(1).py": SubmissionMark("law", {"+1": mark})}, ["=j"]).save(tmp_path / "m.csv")
    with open(tmp_path / "m.csv", newline="") as file:
        [row] = csv.DictReader(file)
    assert list(row.values())[:5] == ["'=SUM(1).py", "'+1", "fail", '\'@a,"b"\n', "yes"]
    assert (row["'=j.rms_error"], row["'=j.rise_time"]) == ("0.1", "")


def test_the_plot_shows_the_response_the_reference_and_the_limit(tmp_path):
    [case] = spec(tmp_path, STEP + "cases: {a: {limits: {settling_time: 2}}}").cases
    trace, (upper, lower) = step_trace(1.0), Figure().subplots(2)
    draw_case(upper, lower, case, CaseResult(CaseMark("fail", "too slow"), trace.responses()))
    response, reference, limit = upper.lines
    assert (response.get_ydata() == trace["joint.position"]).all()
    assert set(reference.get_ydata()) == {0.3} and set(limit.get_xdata()) == {2}
    assert (lower.lines[0].get_ydata() == trace["joint.effort"]).all()
    assert upper.get_title() == "a: fail\ntoo slow"
