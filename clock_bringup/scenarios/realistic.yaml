# Friction, a 4096-count encoder, noise and a delay of one period, all at assumed sizes. The law
# filters its damping, and kp is high enough to free a hand that sticks 0.5° away.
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
    hour_joint: {kp: 0.65, kd: 0.2}
    minute_joint: {kp: 0.8, kd: 0.35}
