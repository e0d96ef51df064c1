# The clock face up, telling the time with the original PD law. It swings for 41 s before it
# settles, which leaves room to do better. Copy this file to start a scenario of your own.
/**:
  ros__parameters:
    mount: table
