"""Webots scripts, run unchanged."""

import importlib.util
import math
import re
import textwrap

import numpy as np
import pytest

from command import CLOCK, ROOT, read_rows
from urdfs import joint, link, write

pytestmark = pytest.mark.ros


def webots(rig, body, *settings):
    script = rig.folder / "script.py"
    script.write_text(
        "import math\nfrom controller import Robot\nrobot = Robot()\n" + textwrap.dedent(body)
    )
    return rig.start(*CLOCK, "webots", script, f"namespace:={rig.namespace}", "speed:=0", *settings)


def test_the_courses_script_reports_torques_and_settles(rig):
    settings = (
        f"namespace:={rig.namespace}",
        "speed:=0",
        "duration:=200",
        "--out",
        rig.folder / "a.csv",
    )
    run = rig.start(*CLOCK, "webots", ROOT / "tests/data/webots_clock.py", *settings)
    run.finish()
    assert run.output.count("Clock: motor torques") in (99, 100)
    minute, hour = map(float, re.search(r"angles: minute: (.*), hour: (.*)", run.output).groups())
    last = read_rows(rig.folder / "a.csv")[-1]
    assert [last[2], last[7]] == pytest.approx(
        [hour + 200 * math.tau / 43200, minute + 200 * math.tau / 3600], abs=1e-3
    )


def test_a_position_mode_script_tells_the_time(rig):
    body = """
        hour, minute = robot.getDevice("hourMotor"), robot.getDevice("minuteMotor")
        while robot.step(1000) != -1:
            now = 5 * 3600 + 8 * 60 + robot.getTime()
            hour.setPosition(math.tau * now / 43200)
            minute.setPosition(math.tau * (now % 3600) / 3600)
    """
    webots(rig, body, "duration:=30", "--out", rig.folder / "a.csv").finish()
    rows = read_rows(rig.folder / "a.csv")
    assert not rows[:50, 2].any()  # it holds still until the first setPosition
    now = 5 * 3600 + 8 * 60 + rows[-200:, :1]
    hands = math.tau * (now / [43200, 3600] % 1)
    assert np.abs(rows[-200:, [2, 7]] - hands).max() < math.radians(0.2)
    assert np.abs(rows[:, [5, 10]]).max() == 0.1


def test_sensors_and_steps_follow_the_manual(rig):
    body = """
        sensor, motor = robot.getPositionSensor("hourSensor"), robot.getMotor("hourMotor")
        assert (robot.getName(), robot.getBasicTimeStep(), robot.getTime()) == ("Clock", 20, 0)
        motor.setTorque(0.1)
        sensor.enable(60)
        assert robot.step(40) == 0 and math.isnan(sensor.getValue())
        robot.step(20)
        first = sensor.getValue()
        assert abs(first - 0.5 * 0.1 / 0.020210824 * 0.06**2) < 1e-12
        robot.step(40)
        assert sensor.getValue() == first
        robot.step(20)
        assert sensor.getValue() > first and robot.getTime() == 0.12
        sensor.disable()
        last = sensor.getValue()
        robot.step(100)
        assert sensor.getValue() == last and not hasattr(robot, "getCamera")
        assert robot.step(5000) == -1
        print("ended at", robot.getTime())
        robot.step(20)
        print("not reached")
    """
    run = webots(rig, body, "duration:=1")
    run.finish()
    assert run.output.splitlines()[-1] == "ended at 1.0"


def test_speed_acceleration_and_torque_limits_hold(rig):
    body = """
        hour, minute = robot.getMotor("hourMotor"), robot.getMotor("minuteMotor")
        assert (hour.getMaxTorque(), hour.getMaxVelocity(), hour.getAcceleration()) == (0.1, 10, -1)
        hour.setPosition(float("inf"))
        hour.setVelocity(-2)
        hour.setAcceleration(0.5)
        minute.setControlPID(2, 0, 0)
        minute.setVelocity(0.3)
        minute.setAvailableTorque(0.02)
        minute.setPosition(2)
        robot.step(15000)
    """
    webots(rig, body, "--out", rig.folder / "a.csv").finish()
    rows = read_rows(rig.folder / "a.csv")
    assert [rows[100, 3], rows[-1, 3]] == pytest.approx([-1, -2], abs=0.02)
    assert [rows[200, 8], rows[-1, 7]] == pytest.approx([0.3, 2], abs=1e-3)
    assert np.abs(rows[:, 10]).max() == 0.02


@pytest.mark.parametrize(
    ("body", "status", "text"),
    [
        ("raise SystemExit(7)", 7, ""),
        ("robot.getCamera('eye')", 2, "line 4: Robot.getCamera is not supported"),
        (
            "from controller import Supervisor\nclass S(Supervisor): pass\nS()",
            2,
            "line 6: controller.Supervisor is not supported",
        ),
        ("from controller import Motor\nMotor('secondMotor')", 2, "unknown motor 'secondMotor'"),
        ("robot.getMotor('hourMotor').setTorque('1')", 2, "setTorque needs a number"),
    ],
)
def test_exit_status_passes_through_and_the_rest_is_refused_by_name(rig, body, status, text):
    run = webots(rig, body)
    run.finish(status)
    assert text in run.output


def test_a_scripts_own_error_shows_its_own_traceback(rig):
    run = webots(rig, "1 / 0")
    assert run.popen.wait(60) == 1
    assert "ZeroDivisionError" in run.output
    assert "runpy" not in run.output


def test_ctrl_c_ends_a_script_that_never_steps(rig):
    run = webots(rig, "print('ready', flush=True)\nwhile True: pass")
    rig.until(lambda: "ready" in run.output)
    run.signal()
    run.finish()


def test_a_script_finishes_its_work_after_ctrl_c_until_a_second_one(rig):
    run = webots(
        rig,
        """
        import time
        robot.step(20)
        print('ready', flush=True)
        while robot.step(20) != -1: pass
        time.sleep(2.5)
        print('saved', flush=True)
        time.sleep(600)
        """,
        "speed:=1",
    )
    rig.until(lambda: "ready" in run.output)
    run.signal()
    rig.until(lambda: "saved" in run.output or run.ended)
    run.signal()
    run.finish()
    assert re.search("saved.*was interrupted", run.output, re.DOTALL)


def test_a_thread_may_do_the_stepping_and_nan_commands_are_ignored(rig):
    run = webots(
        rig,
        """
        import threading
        def loop():
            sensor = robot.getDevice('hourSensor')
            sensor.enable(100)
            while robot.step(20) != -1:
                robot.getDevice('hourMotor').setTorque(0.01 - 0 * sensor.getValue())
            print('ended', robot.getTime(), sensor.getValue() > 0)
        threading.Thread(target=loop).start()
        """,
        "duration:=4",
    )
    run.finish()
    assert "ended 4.0 True" in run.output
    assert run.output.count("setTorque(nan) is ignored") == 1


def test_a_script_that_ends_early_says_so(rig):
    run = webots(rig, "robot.step(100)", "duration:=4")
    run.finish()
    assert "the script ended at 0.1 s" in run.output


def test_the_controller_module_exists_only_under_the_command():
    assert importlib.util.find_spec("controller") is None


def test_properties_constructors_and_keywords_are_those_of_webots(rig):
    body = """
        from controller import Motor, Node, PositionSensor
        minute, hour = Motor("minuteMotor"), robot.getDevice("hourMotor")
        sensor = PositionSensor("minuteSensor")
        assert sensor.sampling_period == 20 and hour.position_sensor.sampling_period == 0
        hour.position_sensor.enable(p=20)
        minute.target_position, minute.target_velocity, hour.torque = 1.0, 0.5, 0.001
        assert robot.getDevice("minute_joint").getTargetPosition() == 1 == sensor.motor.multiplier
        robot.step(time_step=5000)
        assert abs(sensor.value - 1) < 1e-3 and robot.time == 5
        assert abs(hour.position_sensor.value - 0.5 * 0.001 / 0.020210824 * 25) < 1e-9
        found = [robot.getDeviceByIndex(i) for i in range(robot.number_of_devices)]
        motors = [d.name for d in found if d.getNodeType() == Node.ROTATIONAL_MOTOR]
        assert motors == ["hourMotor", "minuteMotor"] and hour.type == Motor.ROTATIONAL
        robot.time = "a script's own"
        assert robot.getTime() == 5
    """
    webots(rig, body).finish()


def test_unused_imports_and_optional_devices_do_no_harm(rig):
    body = """
        from controller import *
        from controller import DistanceSensor
        assert robot.getDevice("led") is None and robot.getDevice("hourMoter") is None
        assert not isinstance(robot.getDevice("hourSensor"), DistanceSensor)
    """
    run = webots(rig, body)
    run.finish()
    assert "unknown device 'hourMoter'; did you mean 'hourMotor'" in run.output


def test_minus_infinity_is_velocity_mode_and_feedback_is_the_holding_torque(rig):
    body = """
        motor = robot.getDevice("hourMotor")
        motor.setPosition(float("-inf"))
        motor.setVelocity(1)
        motor.enableTorqueFeedback(20)
        motor.getPositionSensor().enable(20)
        assert math.isnan(motor.getTorqueFeedback())
        robot.step(3000)
        assert 2.7 < motor.getPositionSensor().getValue() < 3.1
        assert abs(motor.torque_feedback - 0.03) < 1e-6
        motor.setTorque(0.05)
        robot.step(20)
        assert motor.getTorqueFeedback() == 0
    """
    webots(rig, body, "damping:=0.03").finish()


def test_an_arm_on_a_slide_goes_to_its_targets_under_gravity(rig):
    limit = '<limit lower="-2" upper="2" effort="{}" velocity="2"/>'.format
    model = write(
        rig.folder / "arm.urdf",
        link("cart", 3),
        link("upper", 2, (0.01, 0.02, 0.02), "0.2 0 0"),
        link("fore", 1, (1e-3, 5e-3, 5e-3), "0.15 0 0"),
        joint("rail", "cart", limit(30), kind="prismatic", axis="1 0 0"),
        joint("shoulder", "upper", limit(15), "cart", "revolute", "0 1 0"),
        joint("elbow", "fore", limit(4), "upper", "revolute", "0 1 0", "0.4 0 0"),
    )
    body = """
        goals = {"rail": 0.3, "shoulder": -1.0, "elbow": 1.5}
        sensors = {name: robot.getDevice(name + "_sensor") for name in goals}
        for sensor in sensors.values():
            sensor.enable(20)
        robot.step(500)
        assert all(abs(sensor.getValue()) < 1e-9 for sensor in sensors.values())
        rail, elbow = robot.getDevice("rail"), robot.getDevice("elbow")
        assert (rail.getType(), rail.getMaxForce()) == (rail.LINEAR, 30)
        assert robot.getDeviceByIndex(1).getName() == "rail_sensor"
        elbow.enableTorqueFeedback(20)
        for name, goal in goals.items():
            robot.getDevice(name).setPosition(goal)
        robot.step(4000)
        assert all(abs(sensors[name].getValue() - goal) < 1e-4 for name, goal in goals.items())
        assert abs(elbow.getTorqueFeedback() + 9.81 * 0.15 * math.cos(0.5)) < 1e-3
        elbow.setTorque(0)  # the forearm falls on its stop, and the shoulder holds
        for _ in range(50):
            robot.step(20)
            assert abs(sensors["shoulder"].getValue() + 1) < 0.02
        assert abs(sensors["elbow"].getValue() - 1.5) > 0.1
    """
    webots(rig, body, f"model:={model}").finish()


def test_the_run_waits_for_a_pools_work_and_not_for_its_idle_workers(rig):
    body = """
        import sys
        from concurrent.futures import ThreadPoolExecutor
        sys.pool = ThreadPoolExecutor()
        sys.pool.submit(lambda: (robot.step(2000), print("stepped to", robot.getTime())))
        sys.exit(0)
    """
    run = webots(rig, body)
    run.finish()
    assert "stepped to 2.0" in run.output


def test_the_traces_reference_is_the_scripts_target_or_blank(rig):
    body = """
        motor = robot.getDevice("minuteMotor")
        robot.step(40)
        motor.setPosition(0.6)
        robot.step(40)
        motor.setTorque(0)
        robot.step(40)
    """
    webots(rig, body, "model:=geared", "--out", rig.folder / "a.csv").finish()
    trace = np.genfromtxt(rig.folder / "a.csv", delimiter=",", names=True, deletechars="")
    aimed = np.array([math.nan, math.nan, 0.6, 0.6, math.nan, math.nan])
    assert trace["minute_joint.reference"][:6] == pytest.approx(aimed, nan_ok=True)
    assert trace["hour_joint.reference"][:6] == pytest.approx(aimed / 12, nan_ok=True)


def test_a_run_that_fails_is_reported_whatever_the_script_catches(rig):
    body = """
        robot.getDevice("j").setTorque(1e300)
        try:
            robot.step(1000)
        except Exception:
            pass
    """
    run = webots(rig, body, f"model:={write(rig.folder / 'a.urdf', link('a'), joint('j', 'a'))}")
    run.finish(2)
    assert run.output.splitlines()[-1].startswith("error: ")
