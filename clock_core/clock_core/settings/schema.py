"""Every setting, declared once.

ROS parameters, launch arguments, `clock help`, the checks and the manual's table all come from
here. A setting's owner is the part that reads it, and its tags say what else must know of it. A
law's gains join these when the law is chosen.
"""

import math
from collections.abc import Iterable
from functools import cache

from clock_core.maths.drive import DRIVES
from clock_core.settings.kinds import (
    FLAG,
    NAMESPACE,
    NOT_NEGATIVE,
    TEXT,
    TIME_OF_DAY,
    TORQUE_LIMIT,
    angle,
    choice,
    integer,
    number,
    word_or,
)
from clock_core.settings.values import Setting

# The owners. The machine is what plant and controller both model; the plant adds its start, sensors
# and delay.
LAUNCH, RUN, EXPERIMENT = "launch", "run", "experiment"
MACHINE, PLANT, CONTROLLER, REFERENCE = "machine", "plant", "controller", "reference"

# The tags.
MODEL = "model"  # it chooses which robot is read
FILE = "file"  # it may be a path, which in a scenario is relative to that file
LOAD = "load"  # a `controller_model` is not told of it, nor is a law in a marked case
TERM = "term"  # it is copied to the field of `mechanics.Joint` that has its name
FRICTION = "friction"  # a fit of friction replaces it
DRY_FRICTION = "dry_friction"  # it has no slope at rest, so linear models leave it out
MOTOR = "motor"  # it would do nothing on a mimic joint, which has no motor of its own
SERVO = "servo"  # it acts only on a servo
SIGNAL = "signal"  # it is copied to the field of the controller's `Signal` that has its name
WIRED = "wired"  # only the wiring sets it, for one node

MAX_CLOCKS = 2000
TIMEKEEPERS = ("time", "tick", "cam", "beats")
REFERENCES = (*TIMEKEEPERS, "step", "square", "ramp", "sine", "triangle", "chirp")
DURATION = number(1e-3)

SCHEMA: dict[str, Setting] = {}


def _declare(
    owner: str,
    *settings: Setting,
    per_joint: bool = False,
    live: bool = False,
    tags: Iterable[str] = (),
) -> None:
    """Add settings that share an owner, and perhaps tags.

    `<joint>.<name>` sets one that is `per_joint` for one joint, and the bare name for all. One that
    is `live` can change during a run.
    """
    for each in settings:
        SCHEMA[each.name] = each._replace(
            owner=owner,
            tags=frozenset({*tags, *each.tags}),
            per_joint=per_joint,
            live=live or each.live,
        )


def owned_by(*owners: str, wired: bool = False) -> list[Setting]:
    """The settings of these owners that users give and, if asked, those that the wiring does."""
    return [s for s in SCHEMA.values() if s.owner in owners and (wired or WIRED not in s.tags)]


@cache
def tagged(tag: str) -> tuple[str, ...]:
    """The names of the settings that have a tag."""
    return tuple(name for name, setting in SCHEMA.items() if tag in setting.tags)


# fmt: off
_declare(
    LAUNCH,
    Setting("scenario", "default", "", TEXT, "A bundled scenario, or a parameter file's path."),
    Setting("namespace", "", "", NAMESPACE,
            "Holds the topics, services and clock, and prefixes the TF frames."),
    Setting("network", "localhost", "", choice(["localhost", "subnet"]),
            "localhost keeps other machines out; subnet leaves the DDS settings alone."),
    Setting("rviz", None, "", FLAG, "Launch RViz; auto is where there is a display."),
    Setting("tf", True, "", FLAG, "Launch robot_state_publisher."),
)
_declare(
    RUN,
    Setting("duration", 0.0, "s", NOT_NEGATIVE,
            "Simulated time until a clean exit; 0 is forever (60 s offline)."),
    Setting("speed", 1.0, "", number(0, 1e6),
            "Times real time; 0 is as fast as the controller answers, and implies lockstep.",
            live=True),
    Setting("lockstep", None, "", FLAG,
            "Wait for the answer to each state; auto is on unless controller:=none."),
    Setting("drivers", 1, "", integer(1, MAX_CLOCKS),
            "Controller nodes that lockstep waits for before the first state."),
    Setting("command_timeout", 1.5, "s", number(1e-5, math.inf),
            "Without lockstep, simulated time until a silent controller's torque drops to zero, or "
            "its servos stop."),
    Setting("answer_timeout", math.inf, "s", number(1e-3, math.inf),
            "Wall time that lockstep waits for a controller or its answer before the run fails."),
    Setting("timer_driven", False, "", FLAG,
            "The controller runs on a timer in simulated time, as ros2_control does: time runs, "
            "with the plant held, until its first command."),
    Setting("paused", False, "", FLAG,
            "Start paused; it follows the pause and resume services.", live=True),
    Setting("repeatable", False, "", FLAG,
            "The controllers answer a repeated state alike, so a late viewer may get one.",
            tags={WIRED}),
)

_declare(
    MACHINE,
    Setting("model", "clock", "", TEXT,
            "A bundled model, or the path of a URDF or xacro.", tags={MODEL, FILE}),
    Setting("count", 5, "", integer(1, MAX_CLOCKS), "Clocks in the row model.", tags={MODEL}),
    Setting("period", 0.02, "s", number(1e-5, 10), "Time between states."),
    Setting("mount", "table", "°", word_or(number(-180, 180), "table", "wall"),
            "table (gravity along −z), wall (along −y), or a tilt from table toward wall."),
    Setting("gravity", 9.81, "m/s²", number(0, 1000), "Strength of gravity; the Moon has 1.62."),
)
_declare(
    MACHINE,
    Setting("motor_torque", None, "N·m", TORQUE_LIMIT,
            "The limit of a motor that is not driven in volts; auto is the URDF's effort, and 0 "
            "means no motor at all. If you raise it live, raise max_effort too.",
            live=True, tags={MOTOR}),
    Setting("locked", "free", "rad", word_or(angle(), "free"),
            "Holds the joint at this angle, folding what it carries into its parent."),
    per_joint=True,
)
_declare(
    MACHINE,
    Setting("payload_mass", 0.0, "kg", NOT_NEGATIVE,
            "A point mass that the joint carries. The bare name loads only an arm's end."),
    Setting("payload_radius", None, "m", number(-1e3, 1e3),
            "The payload's distance from the axis; auto is the farthest frame carried."),
    *(Setting(f"payload_{axis}", 0.0, "m", number(-1e3, 1e3),
              f"Moves the payload along the base's {axis} axis, taken with all joints at zero.")
      for axis in "xyz"),
    Setting("link_mass", None, "kg", number(1e-9),
            "The mass that the joint carries directly; its inertia scales with it."),
    Setting("encoder_offset", 0.0, "rad", angle(), "What the sensor reads at the model's zero."),
    Setting("inertia", None, "kg·m²", number(1e-12),
            "Inertia about the axis, before any payload; auto is the URDF's."),
    Setting("gravity_torque", None, "N·m", NOT_NEGATIVE,
            "The largest gravity torque; auto follows from model, mount and payload."),
    Setting("rest_angle", None, "rad", angle(),
            "Where gravity leaves the joint hanging; auto as for gravity_torque."),
    Setting("damping", None, "N·m·s", NOT_NEGATIVE,
            "Viscous friction; auto is the URDF's.", tags={FRICTION}),
    Setting("friction", None, "N·m", NOT_NEGATIVE,
            "Coulomb friction, with true sticking; auto is the URDF's.",
            tags={FRICTION, DRY_FRICTION}),
    per_joint=True, tags={LOAD},
)
# The terms of a joint's equation of motion that the URDF does not give.
_declare(
    MACHINE,
    Setting("breakaway", 0.0, "N·m", NOT_NEGATIVE,
            "Torque that frees a stuck joint, where that is more than friction.",
            tags={FRICTION, DRY_FRICTION}),
    Setting("makkar_r1", 0.0, "N·m", NOT_NEGATIVE,
            "Smooth friction: the Stribeck peak.", tags={FRICTION, DRY_FRICTION}),
    Setting("makkar_r2", 150.0, "s/rad", number(0, 1e5), "How sharply that peak rises."),
    Setting("makkar_r3", 50.0, "s/rad", number(0, 1e5), "How sharply it fades; at most r2."),
    Setting("makkar_r4", 0.0, "N·m", NOT_NEGATIVE,
            "Smooth friction: the Coulomb term.", tags={FRICTION, DRY_FRICTION}),
    Setting("makkar_r5", 100.0, "s/rad", number(0, 1e5), "How sharply that term rises."),
    Setting("makkar_r6", 0.0, "N·m·s", NOT_NEGATIVE,
            "Smooth friction: the viscous term.", tags={FRICTION}),
    Setting("load_friction", 0.0, "", number(0, 100),
            "Growth of makkar_r4 per N·m of gravity's moment on the bearing.",
            tags={FRICTION, DRY_FRICTION}),
    Setting("stiffness", 0.0, "N·m/rad", NOT_NEGATIVE, "A spring that pulls toward zero."),
    Setting("cogging", 0.0, "N·m", number(),
            "A motor's cogging torque at the joint: −cogging·sin(cogging_periods·angle)."),
    Setting("cogging_periods", 12.0, "", number(0, 1e6),
            "Its periods in a turn of the joint, or in 2π metres."),
    per_joint=True, tags={LOAD, TERM},
)
_declare(
    MACHINE,
    Setting("bend", 0.0, "rad", angle(0, 1.4),
            "Bend of a Hooke's joint in the drive of a mimic joint."),
    per_joint=True,
)
_declare(
    MACHINE,
    Setting("drive", "torque", "", choice(DRIVES),
            "What a command is: a torque at the joint, the voltage across a DC motor, or the goal "
            "of a servo."),
    Setting("supply_voltage", math.inf, "V", number(0, math.inf),
            "The limit of a DC motor's voltage."),
    Setting("resistance", None, "Ω", number(1e-6), "The winding's; a voltage drive needs it."),
    Setting("inductance", 0.0, "H", NOT_NEGATIVE, "The winding's; 0 makes the current instant."),
    Setting("torque_constant", None, "N·m/A", number(1e-9),
            "At the motor's shaft, and also its back-EMF in V·s/rad; a voltage drive needs it."),
    Setting("current_limit", math.inf, "A", number(1e-9, math.inf),
            "The winding's; it needs a torque_constant."),
    Setting("gear_friction", 0.0, "", number(0, 1),
            "Dry friction grows by this share of the motor's torque: 1 − the gears' efficiency.",
            tags={LOAD, FRICTION}),
    Setting("gear_ratio", 1.0, "", number(1e-6, 1e6),
            "Motor turns per joint turn, or motor radians per metre of a prismatic joint."),
    Setting("rotor_inertia", 0.0, "kg·m²", NOT_NEGATIVE,
            "At the motor's shaft; the joint feels gear_ratio² times as much."),
    Setting("backlash", 0.0, "rad", angle(0, 7),
            "The gears' total play, measured at the joint; it needs a rotor_inertia."),
    per_joint=True, tags={MOTOR},
)
_declare(
    MACHINE,
    Setting("drive_kp", None, "N·m/rad", NOT_NEGATIVE,
            "A servo's gain on its error, in V if it has a DC motor. If none of its three gains is "
            "given, all are derived; otherwise auto is 0."),
    Setting("drive_ki", None, "N·m/(rad·s)", NOT_NEGATIVE, "Its gain on that error's integral."),
    Setting("drive_kd", None, "N·m·s/rad", NOT_NEGATIVE, "A position servo's gain on its speed."),
    Setting("drive_period", None, "s", number(1e-5, 10),
            "Of a servo's loop; auto is the longest that divides period and is at most 1 ms."),
    Setting("drive_speed", math.inf, "rad/s", angle(1e-9, math.inf),
            "How fast a position servo moves its setpoint toward the goal."),
    per_joint=True, tags={MOTOR, SERVO},
)

_declare(
    PLANT,
    Setting("initial_position", None, "rad", angle(),
            "The angle at the start and after a reset; auto is the model's, or the nearest to 0."),
    Setting("initial_velocity", 0.0, "rad/s", number(-1e4, 1e4), "The speed at those times."),
    Setting("initial_spread", 0.0, "rad", angle(0), "Scatters that angle by up to ± this much."),
    Setting("command_delay", 0.0, "s", number(0, 100),
            "Time from a command to its torque; need not be whole periods."),
    Setting("kick", 0.0, "N·m·s", NOT_NEGATIVE,
            "An escapement's impulse, given at each upward crossing of zero."),
    Setting("encoder_side", "joint", "", choice(["joint", "motor"]),
            "Which side of the gears the encoder is on; the two differ by the backlash."),
    per_joint=True, tags={MOTOR},
)
_declare(
    PLANT,
    Setting("encoder_resolution", 0.0, "rad", angle(0, 7), "One encoder count; 0 is exact."),
    Setting("encoder_counts", 0.0, "", number(0, 1e12),
            "Counts per turn of the joint, or per metre; it replaces encoder_resolution."),
    Setting("sensor_noise", 0.0, "rad", angle(0, 7), "Standard deviation of angle noise."),
    Setting("disturbance", 0.0, "N·m", number(),
            "An outside torque on the joint, added to any from the disturbance topic."),
    Setting("disturbance_time", 0.0, "s", NOT_NEGATIVE, "When that torque begins."),
    Setting("disturbance_duration", math.inf, "s", number(0, math.inf), "How long it lasts."),
    per_joint=True,
)
_declare(
    PLANT,
    Setting("seed", 0, "", integer(0, 2**32 - 1), "All noise and scatter come from it."),
)

_declare(
    CONTROLLER,
    Setting("controller", "pd", "", TEXT,
            "A built-in law, a law file, or none for your own node. Your own model gets one "
            "that is derived from it.",
            tags={FILE}),
    Setting("joints", None, "", TEXT,
            "The joints that this node drives, with commas between.", tags={WIRED}),
)
_declare(
    CONTROLLER,
    Setting("max_effort", None, "N·m", TORQUE_LIMIT,
            "The controller's limit on its command, in V on a voltage drive; auto is the motor's."),
    Setting("max_speed", None, "rad/s", angle(0, math.inf),
            "The speed limit of the position and velocity laws; auto is the URDF's velocity."),
    Setting("inertia_scale", 1.0, "", number(1e-3, 1e3),
            "Multiplies the inertia in the controller's model."),
    Setting("gravity_scale", 1.0, "", number(0, 1e3), "The same for gravity and springs."),
    Setting("friction_scale", 1.0, "", number(0, 1e3), "The same for friction."),
    per_joint=True, live=True, tags={MOTOR},
)
_declare(
    CONTROLLER,
    Setting("passthrough", None, "", FLAG,
            "A servo gets the target as its goal, with no law between; auto is so unless a "
            "controller is given."),
    per_joint=True, tags={MOTOR},
)
_declare(
    EXPERIMENT,
    Setting("controller_model", "", "", TEXT,
            "A scenario or URDF of the machine as the controller knows it; by default the plant.",
            tags={FILE}),
)

_declare(
    REFERENCE,
    Setting("start_time", "now", "", TIME_OF_DAY,
            "Time of day at stamp 0; now is local time (5:08 offline).", live=True),
    Setting("started_at", None, "s", number(0, 1e11),
            "Unix time at stamp 0, if the hands are to follow changes to and from summer time.",
            tags={WIRED}),
)
_declare(
    REFERENCE,
    Setting("reference", "time", "", choice(REFERENCES), "What the joint follows."),
    Setting("revolution", None, "s", NOT_NEGATIVE,
            "Time per turn as a hand; 0 is no hand, and auto goes by hour, minute or second "
            "in the joint's name."),
    per_joint=True, live=True,
)
_declare(
    REFERENCE,
    Setting("track", "position", "", choice(["position", "velocity"]),
            "What the reference, the error, the metrics and the plots are about. A velocity servo "
            "with no law tracks a test signal as a speed."),
    per_joint=True,
)
_declare(
    REFERENCE,
    Setting("trajectory", "", "", TEXT,
            "A CSV of time and <joint>.position, which those joints follow; a trace is one.",
            tags={FILE}),
)
_declare(
    REFERENCE,
    Setting("offset", None, "rad", angle(),
            "Added to the reference; auto is the model's start, or on hardware the pose found."),
    Setting("amplitude", 1.0, "rad", angle(),
            "Size of step, square, sine, triangle, chirp and a cam's lift."),
    Setting("rate", 0.2, "rad/s", angle(), "Speed of ramp and triangle."),
    Setting("frequency", 0.1, "Hz", number(0, 1e5), "Of square and sine; where the chirp starts."),
    Setting("final_frequency", 1.0, "Hz", number(0, 1e5), "Where the chirp ends."),
    Setting("sweep_time", 60.0, "s", DURATION, "How long the chirp takes to get there."),
    Setting("step_time", 0.0, "s", NOT_NEGATIVE,
            "When a test signal or the trajectory begins; until then a signal is at `offset`."),
    Setting("tick", 1.0, "s", DURATION, "The time that a tick, a cam's turn or a beat stands for."),
    Setting("cam_rise", 0.48, "s", DURATION, "How long the cam's rise takes."),
    Setting("cam_return", 0.48, "s", DURATION, "How long its return takes; the rest is dwell."),
    per_joint=True, live=True, tags={SIGNAL},
)
_declare(
    REFERENCE,
    Setting("balance", "balance_joint", "", TEXT,
            "The joint whose swings the beats reference counts."),
)
# fmt: on

NETWORK = SCHEMA["network"]
