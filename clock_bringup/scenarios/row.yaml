# Clocks with different loads and starts. Only the first knows the time; each has its own
# controller node, which sees its neighbours' angles and no velocities.
/**:
  ros__parameters:
    model: row
    count: 5
    initial_spread: 3.0
    controller: row
    kp: 0.1
    kd: 0.1
    filter_rate: 20.0
