# A rotary pendulum on the servo's motor. The rod has no motor, and hangs down at zero.
# Here PD only turns the arm by 1 rad, which sets the rod swinging; balancing it takes a law of
# your own.
/**:
  ros__parameters:
    model: pendulum
    period: 0.002
    encoder_counts: 2048.0
    arm_joint:
      drive: voltage
      supply_voltage: 10.0
      resistance: 8.4
      inductance: 0.00116
      torque_constant: 0.042
      rotor_inertia: 0.0000046
      amplitude: 1.0
    pendulum_joint: {motor_torque: 0.0, amplitude: 0.0}
    reference: step
    kp: 3.0
    kd: 0.4
