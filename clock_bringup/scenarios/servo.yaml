# A small DC motor turns a disc, under PD control with a step of 1 rad. Commands and gains are in
# volts. The figures are like those of Quanser's QUBE-Servo; the rotor's inertia includes the hub.
/**:
  ros__parameters:
    model: servo
    period: 0.002
    drive: voltage
    supply_voltage: 10.0
    resistance: 8.4
    inductance: 0.00116
    torque_constant: 0.042
    rotor_inertia: 0.0000046
    encoder_counts: 2048.0
    reference: step
    amplitude: 1.0
    kp: 4.0
    kd: 0.15
