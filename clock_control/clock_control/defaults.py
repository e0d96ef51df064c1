"""Chooses what the user left open: a law and gains that suit the model."""

import math
from typing import Any

from clock_control.settings import under
from clock_core.maths.dynamics import command_for, friction, mass_entry
from clock_core.model.bodies import assemble
from clock_core.model.dynamics import build_dynamics, evaluate_all
from clock_core.model.machine import Machine
from clock_core.model.urdf import bundled_models
from clock_core.settings.values import Settings, split_key

LAG_SHARE = 0.2  # bandwidth × (period + delay); it leaves a phase margin of 50°
FASTEST, SLOWEST = 20.0, 0.5  # rad/s
TYPICAL_MOVE = 1.0  # rad or m; the motor must be able to brake from a move of this size


def with_defaults(settings: Settings, machine: Machine) -> Settings:
    """The settings with derived values added. `machine` is the one that the controller believes."""
    layer: dict[str, Any] = {}
    tracks_velocity = "velocity" in settings.values_of("track")
    is_open_loop = settings.law.says("REFERENCE_IS_COMMAND")
    if (tracks_velocity or is_open_loop) and not settings.is_given("reference"):
        layer["reference"] = "step"
    is_open = "controller" not in settings.given
    if tracks_velocity and (is_open or settings["controller"] == "pi"):
        layer |= _speed_loops(settings, machine) | ({"controller": "pi"} if is_open else {})
    elif is_open and not (
        settings.is_given("kp", "kd", "ki") or suits_default_gains(settings, machine)
    ):
        layer |= _position_loops(settings, machine)
    return under(settings, layer, derived=True) if layer else settings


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
    return not (is_arm or any(c.motor.voltage_drive for c in machine.coordinates))


def _position_loops(settings: Settings, machine: Machine) -> dict[str, Any]:
    layer: dict[str, Any] = {"controller": "computed_torque"}
    if "bandwidth" in settings.given:
        return layer
    dynamics = _at_home(machine)
    for i, coordinate in enumerate(machine.coordinates):
        key = f"{coordinate.name}.bandwidth"
        if coordinate.command_limit and key not in settings.given:
            spare = coordinate.effort_limit - abs(dynamics.coordinates[i].holding)
            braking = max(spare, 0.2 * coordinate.effort_limit) / mass_entry(dynamics, i, i)
            move = min(TYPICAL_MOVE, coordinate.upper - coordinate.lower)
            strong_enough = max(2.0 * math.sqrt(braking / move), SLOWEST)
            layer[key] = _rounded(min(_quickest(settings, machine, i), strong_enough))
    return layer


def _speed_loops(settings: Settings, machine: Machine) -> dict[str, Any]:
    """PI gains whose zero cancels the mechanical pole, or lies at a fifth of the bandwidth."""
    layer: dict[str, Any] = {}
    dynamics = _at_home(machine)
    for i, coordinate in enumerate(machine.coordinates):
        own, bandwidth = dynamics.coordinates[i], _quickest(settings, machine, i)
        inertia = command_for(own, mass_entry(dynamics, i, i), 0.0)
        damping = command_for(own, friction(dynamics, i, 2.0) - friction(dynamics, i, 1.0), 1.0)
        gains = {
            "kp": inertia * bandwidth,
            "ki": bandwidth * max(damping, 0.2 * inertia * bandwidth),
        }
        for name, value in gains.items():
            key = f"{coordinate.name}.{name}"
            if coordinate.command_limit and not {name, key} & settings.given.keys():
                layer[key] = _rounded(value)
    return layer


def _at_home(machine: Machine) -> Any:
    dynamics = build_dynamics(machine)
    homes = [coordinate.home for coordinate in machine.coordinates]
    evaluate_all(dynamics, homes, [0.0] * len(homes))
    return dynamics


def _quickest(settings: Settings, machine: Machine, i: int) -> float:
    """The bandwidth [rad/s] that the sampling, the delay and the winding allow."""
    coordinate = machine.coordinates[i]
    lag = machine.period_ns / 1e9 + settings.of(coordinate.name).get("command_delay", 0.0)
    if coordinate.motor.voltage_drive:
        lag += coordinate.motor.inductance / coordinate.motor.resistance
    return min(LAG_SHARE / lag, FASTEST)


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
