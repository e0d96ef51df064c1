timeout: 20
band: 2%
settings: {scenario: servo, duration: 1}
cases:
  step:
    limits: {overshoot_percent: 10, settling_time: 0.5}
  small step through gears:
    settings: {amplitude: 20deg, gear_ratio: 2}
    limits: {rise_time: 0.5, peak_effort: 10}
  load:
    settings: {disturbance: 0.005, disturbance_time: 0.5}
    limits: {final_error: 0.5deg}
