"""Answers worked out in closed form or with SciPy, independently of the product."""

JOINTS = ["hour_joint", "minute_joint"]
INERTIA = {"hour_joint": 0.020210824, "minute_joint": 0.041493125}
WALL_TORQUE = {"hour_joint": 0.584 * 9.81 * 0.019, "minute_joint": 0.789 * 9.81 * 0.025}

# The default scenario at 5:08: time, then the hour and minute angles, rounded to 1e-9.
STATES = {
    0.02: (0.000989569, 0.000403806),
    1: (2.413966574, 0.771640270),
    2: (4.643268608, 1.512488428),
    5: (3.645139202, 0.766687072),
    10: (2.613172662, 1.128393566),
    60: (2.696515419, 0.941842838),
}
