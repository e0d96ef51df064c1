# The minute hand is driven through a Hooke's joint bent by 30°. The hooke law cancels the error
# at the hand; with controller:=feedforward it is off by up to 4.1°.
/**:
  ros__parameters:
    model: hooke
    minute_joint: {bend: 30deg}
    controller: hooke
    hour_joint: {kp: 0.8, kd: 0.35}
    shaft_joint: {kp: 1.6, kd: 0.8}
