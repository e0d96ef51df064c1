"""A Webots controller that lifts the rod of examples/models/rod.urdf.xacro to the horizontal."""

import math

from controller import Robot

robot = Robot()
motor, sensor = robot.getDevice("pivot"), robot.getDevice("pivot_sensor")
sensor.enable(500)
motor.enableTorqueFeedback(500)
motor.setVelocity(1.5)
motor.setPosition(math.pi / 2)

while robot.step(500) != -1:
    time, angle, torque = robot.getTime(), sensor.getValue(), motor.getTorqueFeedback()
    print(f"{time:.1f} s  {angle:.3f} rad  {torque:.3f} N·m")
