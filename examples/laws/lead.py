"""A lead compensator on the error: C(s) = gain · (1 + s/zero) / (1 + s/pole).

    ./clock margins controller:=examples/laws/lead.py --plot bode.png

It adds the most phase at √(zero·pole), so put that near the crossover frequency.
"""

from dataclasses import dataclass

from clock_control import JointView, declare


@dataclass
class Gains:
    gain: float = declare(0.5, "N·m/rad", "The gain at low frequencies.", tune=(0.02, 5))
    zero: float = declare(2.0, "rad/s", "Where the gain starts to rise.", tune=(0.2, 20))
    pole: float = declare(30.0, "rad/s", "Where it levels off.", tune=(5, 100))


@dataclass
class Memory:
    last_error: float = 0.0
    last_output: float = 0.0


def joint_law(joint: JointView, gains: Gains, memory: Memory) -> float:
    error = joint.target - joint.position
    if joint.first:  # start as if the error had always been there, so that there is no kick
        memory.last_error, memory.last_output = error, gains.gain * error

    # Tustin's rule, s = (2/T)·(z − 1)/(z + 1), turns C(s) into a difference equation.
    a, b = 2 / (gains.zero * joint.period), 2 / (gains.pole * joint.period)
    lead = gains.gain * ((1 + a) * error + (1 - a) * memory.last_error)
    output = (lead - (1 - b) * memory.last_output) / (1 + b)
    memory.last_error, memory.last_output = error, output
    return output
