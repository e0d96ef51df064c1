"""PD with a first-order lag on its damping, and a gain that shares its name with a setting."""


class Gains:
    kp = 4.0
    kd = 0.15
    rate = 300.0


class Memory:
    speed = 0.0


def joint_law(joint, gains, memory):
    memory.speed += min(gains.rate * joint.period, 1.0) * (joint.velocity - memory.speed)
    return gains.kp * (joint.target - joint.position) - gains.kd * memory.speed
