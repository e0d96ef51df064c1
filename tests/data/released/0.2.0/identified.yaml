# Identified from a log.
# 'disc_joint': a good fit
/**:
  ros__parameters:
    mount: table
    model: joint
    period: 0.002
    supply_voltage: 3.0
    initial_position: 0.0
    offset: 0.0
    amplitude: 1.0
    encoder_resolution: 0.00306796
    reference: step
    drive: voltage
    resistance: 8.39927
    torque_constant: 0.0420004
    inductance: 0.00111467
    inertia: 2.0902e-05
    gravity_torque: 0.0
    rest_angle: 0.0
    friction: 0.000998956
    damping: 2.13907e-08
    command_delay: 1.76649e-06
