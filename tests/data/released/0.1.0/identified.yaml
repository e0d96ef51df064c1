# Identified from a log.
# 'hour_joint': a good fit
# 'minute_joint': a good fit
/**:
  ros__parameters:
    friction: 0.003
    breakaway: 0.004
    damping: 0.002
    encoder_resolution: 0.0015339807878856412
    sensor_noise: 0.0003
    command_delay: 0.02
    controller: velocity_free
    filter_rate: 50.0
    hour_joint.kp: 0.65
    hour_joint.kd: 0.2
    minute_joint.kp: 0.8
    minute_joint.kd: 0.35
    hour_joint.breakaway: 0.0
    hour_joint.inertia: 0.0202103
    hour_joint.gravity_torque: 1.17816e-07
    hour_joint.rest_angle: -3.08853
    hour_joint.friction: 0.00299909
    hour_joint.damping: 0.00200126
    minute_joint.breakaway: 0.0
    minute_joint.inertia: 0.041492
    minute_joint.gravity_torque: 1.06217e-06
    minute_joint.rest_angle: -2.87517
    minute_joint.friction: 0.0029998
    minute_joint.damping: 0.00199947
