"""The simulator's settings, and the plant that they describe."""

import math

from clock_description import machine as description
from clock_description.errors import InputError
from clock_description.kinds import FLAG, NOT_NEGATIVE, angle, integer, number
from clock_description.machine import Drive, Machine, flatten
from clock_description.settings import Setting, Settings, each_joint, given_or
from clock_sim.motor import Motor
from clock_sim.plant import Plant, restart
from clock_sim.sensors import Sensor

MAX_DELAY_PERIODS = 10_000

# fmt: off
RUN_SETTINGS = [
    Setting("duration", 0.0, "s", NOT_NEGATIVE,
            "Simulated time until a clean exit; 0 is forever (60 s offline)."),
    Setting("speed", 1.0, "", number(0, 1e6),
            "Times real time; 0 is as fast as the controller answers, and implies lockstep.",
            live=True),
    Setting("lockstep", None, "", FLAG,
            "Wait for the answer to each state; auto is on unless controller:=none."),
    Setting("drivers", 1, "", integer(1, description.MAX_CLOCKS),
            "Controller nodes that lockstep waits for before the first state."),
    Setting("command_timeout", 1.5, "s", number(1e-5, math.inf),
            "Without lockstep, simulated time until a silent controller's torque drops to zero."),
    Setting("paused", False, "", FLAG, "Start paused; it follows the pause and resume services.",
            live=True),
]
MOTOR_SETTINGS = each_joint(
    Setting("initial_position", 0.0, "rad", angle(), "The angle at the start and after a reset."),
    Setting("initial_velocity", 0.0, "rad/s", number(-1e4, 1e4), "The speed at those times."),
    Setting("initial_spread", 0.0, "rad", angle(0), "Scatters that angle by up to ± this much."),
    Setting("command_delay", 0.0, "s", number(0, 100),
            "Time from a command to its torque; need not be whole periods."),
    Setting("kick", 0.0, "N·m·s", NOT_NEGATIVE,
            "An escapement's impulse, given at each upward crossing of zero."),
)
PLANT_SETTINGS = [
    *MOTOR_SETTINGS,
    *each_joint(
        Setting("encoder_resolution", 0.0, "rad", angle(0, 7), "One encoder count; 0 is exact."),
        Setting("sensor_noise", 0.0, "rad", angle(0, 7), "Standard deviation of angle noise."),
    ),
    Setting("seed", 0, "", integer(0, 2**32 - 1), "All noise and scatter come from it."),
]
# Only the wiring sets this.
REPEATABLE = Setting("repeatable", False, "", FLAG,
                     "The controllers answer a repeated state alike, so a late viewer may get one.")
# fmt: on
SETTINGS = [*description.SETTINGS, *RUN_SETTINGS, *PLANT_SETTINGS]


def in_lockstep(settings: Settings, default: bool = True) -> bool:
    if settings["speed"] == 0 and settings["lockstep"] is False:
        raise InputError("speed:=0 runs as fast as the controller answers, so it needs lockstep")
    return bool(given_or(settings["lockstep"], default or settings["speed"] == 0))


def count_periods(duration: float, machine: Machine) -> int:
    """The periods that it takes to cover a duration."""
    return -(-round(duration * 1e9) // machine.period_ns)


def build_plant(settings: Settings, machine: Machine) -> Plant:
    joints, spans = flatten(machine.drives)
    motors, places = [], 0
    for drive, span in zip(machine.drives, spans, strict=True):
        motors.append(_motor(settings, drive, span, places, machine.period_ns))
        places += motors[-1].delay_periods + 2
    sensors = [
        Sensor(own["seed"], own["encoder_resolution"], own["sensor_noise"])
        for own in map(settings.of, machine.names)
    ]
    plant = Plant(motors, joints, sensors, [0.0] * places, machine.period_ns / 1e9)
    restart(plant)
    return plant


def runaway_error(joint: str, time: float) -> InputError:
    return InputError(
        f"{joint} ran away at t = {time:g} s, or swings too often in one period; "
        "limit its motor_torque, lower the gains, or shorten the period"
    )


def _motor(
    settings: Settings, drive: Drive, span: tuple[int, int], queue: int, period_ns: int
) -> Motor:
    own = settings.of(drive.name)
    start = own["initial_position"]
    if start and not drive.lower <= start <= drive.upper:
        raise InputError(
            f"{drive.name}.initial_position {start:g} is outside its stops, "
            f"{drive.lower:g} to {drive.upper:g}"
        )
    periods, rest = divmod(round(own["command_delay"] * 1e9), period_ns)
    if periods > MAX_DELAY_PERIODS:
        raise InputError(f"command_delay is over the limit of {MAX_DELAY_PERIODS} periods")
    dry = any(j.friction or j.breakaway for j in drive.joints)
    viscous = any(
        j.damping or j.makkar_r1 or j.makkar_r4 or j.makkar_r6 or j.load_friction
        for j in drive.joints
    )
    varying = any(j.gravity_torque or j.stiffness or j.cos_bend != 1 for j in drive.joints)
    return Motor(
        *span,
        effort_limit=drive.effort_limit,
        lower=drive.lower,
        upper=drive.upper,
        kick=own["kick"],
        uniform=not (dry or viscous or varying or own["kick"] or drive.upper < math.inf),
        dry=dry,
        viscous=viscous,
        delay_periods=periods,
        delay_fraction=rest / period_ns,
        queue=queue,
        initial_position=start,
        initial_velocity=own["initial_velocity"],
        initial_spread=own["initial_spread"],
    )
