# Position control of one joint: a small step, a step that saturates the motor, and a load.
#   ./clock grade examples/grading/spec.yaml examples/grading/*.py
timeout: 2
settings: {model: joint, reference: step, duration: 4}
cases:
  small step:
    settings: {amplitude: 0.3}
    limits: {overshoot_percent: 10, settling_time: 2}
  large step:
    settings: {amplitude: 90deg}
    limits: {overshoot_percent: 20, settling_time: 3}
  load:
    settings: {amplitude: 0.3, disturbance: 0.2, disturbance_time: 1.5}
    limits: {final_error: 0.5deg}
