# The shoulder of a four-joint arm on a ±50° triangle at 10 °/s, with the other joints locked.
# Vary gravity, mount (wall makes the axis vertical) and payload_mass (the end load).
# The friction figures are those of Qin et al.; load_friction and the gains are assumed.
/**:
  ros__parameters:
    model: arm
    locked: 0.0
    shoulder_pitch: {locked: free}
    period: 0.005
    makkar_r1: 0.5
    makkar_r4: 2.0
    makkar_r6: 0.5
    load_friction: 0.05
    reference: triangle
    amplitude: 50deg
    rate: 10deg
    controller: feedforward
    kp: 200.0
    kd: 15.0
