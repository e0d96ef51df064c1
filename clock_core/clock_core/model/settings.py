"""The settings that choose a model and override its figures."""

from clock_core.model.motors import DRIVE_SETTINGS
from clock_core.settings.kinds import (
    NOT_NEGATIVE,
    TEXT,
    TORQUE_LIMIT,
    angle,
    integer,
    number,
    word_or,
)
from clock_core.settings.values import Setting, each_joint

MAX_CLOCKS = 2000

# fmt: off
SETTINGS = [
    Setting("model", "clock", "", TEXT, "A bundled model, or the path of a URDF or xacro."),
    Setting("count", 5, "", integer(1, MAX_CLOCKS), "Clocks in the row model."),
    Setting("period", 0.02, "s", number(1e-5, 10), "Time between states."),
    Setting("mount", "table", "°", word_or(number(-180, 180), "table", "wall"),
            "table (gravity along −z), wall (along −y), or a tilt from table toward wall."),
    Setting("gravity", 9.81, "m/s²", number(0, 1000), "Strength of gravity; the Moon has 1.62."),
    *each_joint(
        Setting("motor_torque", None, "N·m", TORQUE_LIMIT,
                "A torque drive's limit; auto is the URDF's effort, and 0 means no motor at all. "
                "If you raise it live, raise max_effort too."),
        live=True,
    ),
    *each_joint(
        Setting("locked", "free", "rad", word_or(angle(), "free"),
                "Holds the joint at this angle, folding what it carries into its parent."),
        Setting("payload_mass", 0.0, "kg", NOT_NEGATIVE,
                "A point mass that the joint carries. The bare name loads only an arm's end."),
        Setting("payload_radius", None, "m", number(-1e3, 1e3),
                "The payload's distance from the axis; auto is the farthest frame carried."),
        *(Setting(f"payload_{axis}", 0.0, "m", number(-1e3, 1e3),
                  f"Moves the payload along the base's {axis} axis, taken with all joints at zero.")
          for axis in "xyz"),
        Setting("inertia", None, "kg·m²", number(1e-12),
                "Inertia about the axis, before any payload; auto is the URDF's."),
        Setting("gravity_torque", None, "N·m", NOT_NEGATIVE,
                "The largest gravity torque; auto follows from model, mount and payload."),
        Setting("rest_angle", None, "rad", angle(),
                "Where gravity leaves the joint hanging; auto as for gravity_torque."),
        Setting("damping", None, "N·m·s", NOT_NEGATIVE, "Viscous friction; auto is the URDF's."),
        Setting("friction", None, "N·m", NOT_NEGATIVE,
                "Coulomb friction, with true sticking; auto is the URDF's."),
        Setting("breakaway", 0.0, "N·m", NOT_NEGATIVE,
                "Torque that frees a stuck joint, where that is more than friction."),
        Setting("makkar_r1", 0.0, "N·m", NOT_NEGATIVE, "Smooth friction: the Stribeck peak."),
        Setting("makkar_r2", 150.0, "s/rad", number(0, 1e5), "How sharply that peak rises."),
        Setting("makkar_r3", 50.0, "s/rad", number(0, 1e5), "How sharply it fades; at most r2."),
        Setting("makkar_r4", 0.0, "N·m", NOT_NEGATIVE, "Smooth friction: the Coulomb term."),
        Setting("makkar_r5", 100.0, "s/rad", number(0, 1e5), "How sharply that term rises."),
        Setting("makkar_r6", 0.0, "N·m·s", NOT_NEGATIVE, "Smooth friction: the viscous term."),
        Setting("load_friction", 0.0, "", number(0, 100),
                "Growth of makkar_r4 per N·m of gravity's moment on the bearing."),
        Setting("stiffness", 0.0, "N·m/rad", NOT_NEGATIVE, "A spring that pulls toward zero."),
        Setting("bend", 0.0, "rad", angle(0, 1.4),
                "Bend of a Hooke's joint in the drive of a mimic joint."),
    ),
    *DRIVE_SETTINGS,
]
# fmt: on
