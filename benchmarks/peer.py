"""The default and wall scenarios in MuJoCo: our URDF, the same law, RK4 with one step per period.

python peer.py URDF runs one minute of the default scenario, as a whole process.
"""

import math
import sys

import mujoco
import numpy as np

PERIOD, START = 0.02, 5 * 3600 + 8 * 60
RATES = math.tau / 43200, math.tau / 3600
# Gravity, kp, kd and the torque limit; the wall's law also feeds gravity and the rate forward.
SCENARIOS = {
    "default": ([0, 0, -9.81], (0.1, 0.1), (0.01, 0.01), 0.1),
    "wall": ([0, -9.81, 0], (1.0, 2.0), (0.3, 0.6), 0.5),
}
WEIGHTS = 0.584 * 9.81 * 0.019, 0.789 * 9.81 * 0.025


def model_of(urdf: str, scenario: str) -> mujoco.MjModel:
    spec = mujoco.MjSpec.from_string(urdf)

    spec.option.integrator, spec.option.timestep = mujoco.mjtIntegrator.mjINT_RK4, PERIOD
    spec.option.gravity = SCENARIOS[scenario][0]
    spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONSTRAINT)  # it has none to solve
    for joint in spec.joints:
        joint.actfrclimited = False
    return spec.compile()


def servo_model(urdf: str) -> mujoco.MjModel:
    """For rollout, which cannot call Python: the default gains as MuJoCo's own limited servos."""
    spec = mujoco.MjSpec.from_string(urdf)
    spec.option.integrator, spec.option.timestep = mujoco.mjtIntegrator.mjINT_RK4, PERIOD
    spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONSTRAINT)
    for joint in spec.joints:
        servo = spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.set_to_position(kp=0.1, kv=0.01)
        servo.forcelimited, servo.forcerange = True, [-0.1, 0.1]
    return spec.compile()


def law(scenario: str, step: int, angles: list[float], previous: list[float]) -> list[float]:
    _, kp, kd, limit = SCENARIOS[scenario]
    torques = []
    for i in (0, 1):
        error = math.remainder(RATES[i] * (START + step * PERIOD) - angles[i], math.tau)
        torque = kp[i] * error - kd[i] * (angles[i] - previous[i]) / PERIOD
        if scenario == "wall":
            torque += kd[i] * RATES[i] + WEIGHTS[i] * math.sin(angles[i])
        torques.append(limit if torque > limit else -limit if torque < -limit else torque)
    return torques


def simulate(model: mujoco.MjModel, scenario: str, duration: float) -> np.ndarray:
    data, rows, previous = mujoco.MjData(model), [], [0.0, 0.0]
    position, applied = data.qpos, data.qfrc_applied
    for step in range(round(duration / PERIOD) + 1):
        rows.append(angles := position.tolist())
        applied[0], applied[1] = law(scenario, step, angles, previous)
        mujoco.mj_step(model, data)
        previous = angles
    return np.array(rows)


if __name__ == "__main__":
    with open(sys.argv[1]) as file:
        print(simulate(model_of(file.read(), "default"), "default", 60)[-1])
