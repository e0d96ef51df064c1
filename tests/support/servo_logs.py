"""Logs of servos to fit: an SO-101 from MuJoCo, and seeded lone joints with and without flaws."""

import math
import xml.etree.ElementTree as ET

import mujoco
import numpy as np
from scipy.signal import lfilter

from clock_lab import Experiment, identify, simulate
from robots import PUBLIC

SO101, COUNT = str(PUBLIC["so101"]), math.tau / 4096
FIGURES = ("drive_kp", "damping", "friction", "rotor_inertia")
SO101_TRUTH = [17.8, 0.6, 0.052, 0.028] * np.random.default_rng(0).uniform(0.7, 1.3, (6, 4))


def so101_spec(figures, timestep):
    """MuJoCo's own reading of the URDF, on position actuators, with a row of FIGURES per joint."""
    machine = Experiment(model=SO101).machine
    robot = ET.fromstring(machine.robot.description)
    for link in robot.findall("link"):
        link[:] = [part for part in link if part.tag == "inertial"]
    spec = mujoco.MjSpec.from_string(ET.tostring(robot, encoding="unicode"))
    spec.option.timestep, spec.option.integrator = timestep, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    for name, (kp, damping, friction, armature) in zip(machine.names, figures, strict=True):
        joint = spec.joint(name)
        joint.damping[0], joint.frictionloss, joint.armature = damping, friction, armature
        joint.solimp_friction[:2] = 0.999  # nearly dry
        servo = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.set_to_position(kp=kp)
        spec.add_sensor(
            name=name,
            type=mujoco.mjtSensor.mjSENS_JOINTPOS,
            objtype=mujoco.mjtObj.mjOBJ_JOINT,
            objname=name,
        )
    return spec


def so101_log(seed, seconds=20):
    """Goals and counted positions at 50 Hz: two sines, and a step every second."""
    model, random = so101_spec(SO101_TRUTH, 0.00025).compile(), np.random.default_rng(seed)
    data, time = mujoco.MjData(model), np.arange(50 * seconds + 1) / 50
    rates = random.uniform([[0.8], [4]], [[2], [9]], (2, 6))
    goals = 0.35 * np.sin(np.outer(time, rates[0])) + 0.12 * np.sin(np.outer(time, rates[1]))
    goals += random.uniform(-0.1, 0.1, (seconds + 1, 6))[time.astype(int)] * (time >= 1)[:, None]
    middles = model.jnt_range.mean(axis=1)
    data.qpos, angles = middles, []
    for goal in goals + middles:
        angles.append(COUNT * np.round(data.qpos / COUNT))
        data.ctrl = goal[model.actuator_trnid[:, 0]]
        mujoco.mj_step(model, data, 80)
    log = {"time": time}
    for k, (goal, angle) in enumerate(zip((goals + middles).T, np.transpose(angles), strict=True)):
        log |= {f"{model.joint(k).name}.reference": goal, f"{model.joint(k).name}.position": angle}
    return log


def flawed_fit(seed):
    """Rows of the truth, the fitted value and its ±. An odd seed's log has a flaw.

    Half of the logs are of a servo's goals, and half of torques.
    """
    random = np.random.default_rng(seed)

    def draw(low, high):
        return float(np.exp(random.uniform(math.log(low), math.log(high))))

    inertia, rate, is_servo = draw(0.005, 0.1), draw(12, 30), seed // 2 % 2 == 0
    kp = inertia * rate**2
    truth = {"inertia": inertia, "friction": kp * draw(0.004, 0.02)}
    truth["damping"] = inertia * rate * (draw(0.8, 2) if is_servo else draw(0.05, 0.3))
    known = {"model": "joint", "gravity_torque": kp * draw(0.04, 0.12), "rest_angle": 0}
    known["motor_torque"] = math.inf
    if is_servo:
        truth["drive_kp"], known["drive"], law = kp, "position", {}
    else:
        law = {"controller": "pd", "kp": kp, "kd": inertia * rate}
    flaws = [
        {"cogging": 0.5 * truth["friction"], "cogging_periods": draw(5, 30)},
        {
            "breakaway": 1.6 * truth["friction"],
            "makkar_r1": 0.5 * truth["friction"],
            "makkar_r3": 2,
        },
        {"gear_friction": draw(0.03, 0.1)},
        {"stiffness": 0.1 * known["gravity_torque"]},
        {"disturbance": truth["friction"], "disturbance_time": 4, "disturbance_duration": 2},
        {"lag": draw(0.002, 0.008)},
        {"command_delay": draw(0.001, 0.004)},
    ]
    flaw = dict(flaws[random.integers(len(flaws))]) if seed % 2 else {}
    lag = flaw.pop("lag", 0.0)
    run = {"reference": "chirp", "amplitude": draw(0.6, 1.2), "final_frequency": rate / 12}
    run |= {"sweep_time": 12, "duration": 12, "period": 0.01, "sensor_noise": draw(1e-4, 1e-3)}
    trace = simulate(**known | truth | law | flaw | run, seed=seed)
    angle, kept = trace["joint.measured"], lag / (lag + 0.01)
    angle = COUNT * np.round(lfilter([1 - kept], [1, -kept], angle) / COUNT)
    log = {"time": trace["time"], "position": angle}
    log |= {"reference": trace["joint.command"]} if is_servo else {"torque": trace["joint.effort"]}
    found = identify(log, fit=list(truth), **known).joints["joint"]
    return np.array([[truth[k], found[k], found[f"{k}_uncertainty"]] for k in truth])
