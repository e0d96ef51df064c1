# A kicked balance is the time base, and each beat moves the hands on by one tick. The tick is
# the balance's period; change its stiffness and the clock gains or loses.
/**:
  ros__parameters:
    model: escapement
    balance_joint:
      motor_torque: 0.0
      stiffness: 4.0
      kick: 0.15
      initial_velocity: 1.27
      offset: 0.0  # its swing is measured from here
    reference: beats
    tick: 3.14222116
    hour_joint: {kp: 0.8, kd: 0.35}
    minute_joint: {kp: 1.6, kd: 0.7}
