# The arm scenario with all four joints free: the shoulder follows a ±50° triangle at 10 °/s, and
# the others are held at zero by their motors. Vary gravity, rate, payload_mass (the end load) and
# the friction. Its figures are those of Qin et al.; load_friction and the gains are assumed.
/**:
  ros__parameters:
    model: arm
    period: 0.002
    makkar_r1: 0.5
    makkar_r4: 2.0
    makkar_r6: 0.5
    load_friction: 0.05
    reference: step
    amplitude: 0.0
    rate: 10deg
    controller: feedforward
    kp: 200.0
    kd: 15.0
    shoulder_pitch: {reference: triangle, amplitude: 50deg}
    upper_arm_roll: {kp: 10.0, kd: 0.05}
    elbow: {kp: 60.0, kd: 1.5}
