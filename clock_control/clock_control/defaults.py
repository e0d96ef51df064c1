"""Derives a law and gains from the machine, where the user left them open."""

from collections.abc import Iterator
from typing import Any

from clock_control.build import passes_through
from clock_control.law.settings import under
from clock_core.machine.bodies import assemble
from clock_core.machine.gains import braking_rate, inertia_ranges
from clock_core.machine.machine import Coordinate, Machine
from clock_core.maths.drive import input_for, takes_torque
from clock_core.model.urdf import bundled_models
from clock_core.settings.schema import TIMEKEEPERS
from clock_core.settings.values import Settings, join_key, split_key

LAG_SHARE = 0.2  # bandwidth × (period + delay); it leaves a phase margin of 50°
FASTEST, SLOWEST = 20.0, 0.5  # rad/s
TYPICAL_MOVE = 1.0  # rad or m; the motor must be able to brake from a move of this size
# For ros2_control. With lag = period + delay, these keep a phase margin of 35° even if a state
# comes a period late.
DAMPING_SHARE = 0.4  # d · lag / inertia
STIFFNESS_SHARE = 0.1  # p · lag / d
INTEGRAL_SHARE = 0.25  # of the integral gain at which the joint's heaviest pose would oscillate
SHORTEST_LAG = 0.002  # s; no stiffer than this allows


def with_defaults(settings: Settings, machine: Machine) -> Settings:
    """The settings with derived values added. `machine` is the one that the controller knows."""
    settings = with_tracking(settings)
    is_open = "controller" not in settings.given
    is_open_loop = settings.law.traits.reference_is_command
    if servos := [c.name for c in machine.coordinates if c.info.is_servo]:
        open_servos = (name for name in servos if settings.of(name)["passthrough"] is None)
        flags = {f"{name}.passthrough": is_open or is_open_loop for name in open_servos}
        settings = settings.updated(flags, derived=True)
    layer: dict[str, Any] = {}
    if ("velocity" in settings.values_of("track") or is_open_loop) and not settings.is_given(
        "reference"
    ):
        layer["reference"] = "step"
    driven = under_law(settings, machine)
    tracks_velocity = any(coordinate.info.tracks_speed for coordinate in driven.values())
    if tracks_velocity and (is_open or settings["controller"] == "pi"):
        layer |= _speed_loops(settings, machine) | ({"controller": "pi"} if is_open else {})
    elif (
        driven
        and is_open
        and not (settings.is_given("kp", "kd", "ki") or suits_default_gains(settings, machine))
    ):
        layer |= _position_loops(settings, machine)
    return under(settings, layer, derived=True) if layer else settings


def with_tracking(settings: Settings) -> Settings:
    """The settings, in which a velocity servo with no law takes a test signal as its speed.

    This comes before the machine is built, since its joints say what they track.
    """
    has_law = "controller" in settings.given and not settings.law.traits.reference_is_command
    is_chosen = "track" in settings.given or settings["trajectory"]
    if has_law or is_chosen or "velocity" not in settings.values_of("drive"):
        return settings
    layer = {}
    for joint in dict.fromkeys(["", *(split_key(key)[0] for key in settings.given)]):
        values, key = settings.of(joint), join_key(joint, "track")
        has_signal = values["reference"] not in TIMEKEEPERS or (
            settings.is_given("amplitude") and not settings.is_given("reference")
        )
        is_speed = has_signal and values["drive"] == "velocity"
        layer[key] = settings.given.get(key, "velocity" if is_speed else "position")
    return settings.updated(layer, derived=True)


def under_law(settings: Settings, machine: Machine) -> dict[int, Coordinate]:
    """The coordinates that have a motor and are left to the law, by their indices."""
    return {
        i: coordinate
        for i, coordinate in enumerate(machine.coordinates)
        if coordinate.input_limit and not passes_through(settings, coordinate)
    }


def describe_choice(settings: Settings) -> list[str]:
    """One line on the law and the gains that were derived, if any were."""
    derived = {split_key(key)[1] for key in settings.derived}
    gains = []
    for field in settings.law.gains:
        if derived & {field.name, "controller"}:
            values = settings.values_of(field.name) or [settings[field.name]]
            low, high = min(values), max(values)
            gains.append(f"{field.name} {low:g}" + ("" if low == high else f" to {high:g}"))
    if not gains:
        return []
    return [
        f"chosen to suit the model: controller:={settings['controller']} with {' and '.join(gains)}"
    ]


def suits_default_gains(settings: Settings, machine: Machine) -> bool:
    """The default PD gains are for the bundled lone joints on torque drives. Locking the other
    joints of an arm does not make it one of those."""
    if settings["model"] not in bundled_models():
        return False
    is_arm = any(body.in_series for body in assemble(machine.robot, ()).bodies)
    return not is_arm and all(takes_torque(c.drive) for c in under_law(settings, machine).values())


def _position_loops(settings: Settings, machine: Machine) -> dict[str, Any]:
    layer: dict[str, Any] = {"controller": "computed_torque"}
    if "bandwidth" in settings.given:
        return layer
    home = machine.at()
    for i, coordinate in under_law(settings, machine).items():
        if (key := f"{coordinate.name}.bandwidth") not in settings.given:
            braking = braking_rate(coordinate, home.inertia(i), home.holding(i), TYPICAL_MOVE)
            layer[key] = _rounded(min(_quickest(settings, machine, i), max(braking, SLOWEST)))
    return layer


def _speed_loops(settings: Settings, machine: Machine) -> dict[str, Any]:
    """PI gains whose zero cancels the mechanical pole, or lies at a fifth of the bandwidth."""
    layer: dict[str, Any] = {}
    home = machine.at()
    for i, coordinate in under_law(settings, machine).items():
        (inertia, damping, _), bandwidth = home.load(i), _quickest(settings, machine, i)
        gains = {
            "kp": inertia * bandwidth,
            "ki": bandwidth * max(damping, 0.2 * inertia * bandwidth),
        }
        for name, value in gains.items():
            key = f"{coordinate.name}.{name}"
            if not {name, key} & settings.given.keys():
                layer[key] = _rounded(value)
    return layer


def critically_damped(inertia: float, bandwidth: float) -> dict[str, float]:
    """The PD gains that put both poles of a free inertia at −bandwidth [rad/s]."""
    return {"kp": inertia * bandwidth**2, "kd": 2 * inertia * bandwidth}


def stiff_pid_gains(
    settings: Settings, machine: Machine
) -> Iterator[tuple[Coordinate, tuple[float, float, float]]]:
    """kp, ki and kd of each motor with no servo, for a PID that has no model to hold its load.

    Those that the settings do not give are as stiff as its inertia and the lag allow.
    """
    for i, (light, heavy) in sorted(inertia_ranges(machine).items()):
        coordinate = machine.coordinates[i]
        if coordinate.info.is_servo or not coordinate.input_limit:
            continue
        values = settings.of(coordinate.name)
        lag = max(machine.period + values["command_delay"], SHORTEST_LAG)
        given = {
            name: float(values[name])
            for name in ("kp", "ki", "kd")
            if not {name, f"{coordinate.name}.{name}"}.isdisjoint(settings.given)
        }
        per_torque = input_for(coordinate.drive, 1.0, 0.0)
        damping = DAMPING_SHARE * light / lag * per_torque
        kp, kd = given.get("kp", STIFFNESS_SHARE * damping / lag), given.get("kd", damping)
        # From the kp and kd in use: an integral made for stiffer ones would make these unstable.
        corner = INTEGRAL_SHARE * min(kd / (heavy * per_torque), kp / kd) if kd else 0.0
        yield coordinate, (kp, given.get("ki", corner * kp), kd)


def _quickest(settings: Settings, machine: Machine, i: int) -> float:
    """The bandwidth [rad/s] that the sampling, the delay and the winding allow."""
    coordinate = machine.coordinates[i]
    lag = machine.period + settings.of(coordinate.name).get("command_delay", 0.0)
    return min(LAG_SHARE / (lag + coordinate.drive.lag), FASTEST)


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
