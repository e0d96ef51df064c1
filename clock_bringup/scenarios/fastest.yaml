# The standard 0.1 N·m motors at full torque, then at full braking.
/**:
  ros__parameters:
    controller: fastest
