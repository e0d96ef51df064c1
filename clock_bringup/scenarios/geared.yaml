# One motor drives both hands through 12:1, so setting the time takes up to six turns.
/**:
  ros__parameters:
    model: geared
    controller: fastest
