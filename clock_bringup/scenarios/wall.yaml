# The clock on a wall. The standard motors cannot hold the hands there, so it has stronger ones,
# and the law feeds gravity forward.
/**:
  ros__parameters:
    mount: wall
    motor_torque: 0.5
    controller: feedforward
    hour_joint: {kp: 1.0, kd: 0.3}
    minute_joint: {kp: 2.0, kd: 0.6}
