# Tuned for settling_time.
/**:
  ros__parameters:
    controller: /tmp/fx/lag.py
    model: servo
    period: 0.002
    drive: voltage
    supply_voltage: 10.0
    resistance: 8.4
    inductance: 0.00116
    torque_constant: 0.042
    rotor_inertia: 4.6e-06
    encoder_counts: 2048.0
    reference: step
    amplitude: 1.0
    gains.kp: 4.0
    gains.kd: 0.15
    disc_joint.gains.kp: 98.04
    disc_joint.gains.kd: 1.053
    disc_joint.gains.rate: 906.6
