# A cam moves the hands on once a minute. The feed-forward supplies the jump's torque.
/**:
  ros__parameters:
    reference: cam
    tick: 60.0
    cam_rise: 0.48
    cam_return: 10.0
    controller: feedforward
    hour_joint: {kp: 0.8, kd: 0.35}
    minute_joint: {kp: 1.6, kd: 0.7}
