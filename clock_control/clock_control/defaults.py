"""Derives a law and gains from the machine, where the user left them open."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from clock_control.law.settings import under
from clock_core.machine.bodies import assemble
from clock_core.machine.machine import Coordinate, Machine
from clock_core.maths.drive import command_for, is_ideal
from clock_core.model.urdf import bundled_models
from clock_core.settings.values import Settings, split_key

LAG_SHARE = 0.2  # bandwidth × (period + delay); it leaves a phase margin of 50°
FASTEST, SLOWEST = 20.0, 0.5  # rad/s
LEAST_SPARE = 0.2  # of the motor's torque, taken to be left for braking whatever the load
TYPICAL_MOVE = 1.0  # rad or m; the motor must be able to brake from a move of this size
# For ros2_control. With lag = period + delay, these keep a phase margin of 35° even if a state
# comes a period late.
DAMPING_SHARE = 0.4  # d · lag / inertia
STIFFNESS_SHARE = 0.1  # p · lag / d
INTEGRAL_SHARE = 0.25  # of the integral gain at which the joint's heaviest pose would oscillate
SHORTEST_LAG = 0.002  # s; no stiffer than this allows
POSES = 64  # at which an arm's inertia is sampled
LIGHTEST_POSE_ALLOWANCE = 3.0  # far from home, d · lag / inertia may be 1.2; the loop fails at 2


def with_defaults(settings: Settings, machine: Machine) -> Settings:
    """The settings with derived values added. `machine` is the one that the controller knows."""
    layer: dict[str, Any] = {}
    tracks_velocity = "velocity" in settings.values_of("track")
    is_open_loop = settings.law.traits.reference_is_command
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
    return not is_arm and all(is_ideal(coordinate.drive) for coordinate in machine.coordinates)


def _position_loops(settings: Settings, machine: Machine) -> dict[str, Any]:
    layer: dict[str, Any] = {"controller": "computed_torque"}
    if "bandwidth" in settings.given:
        return layer
    home = machine.at()
    for i, coordinate in enumerate(machine.coordinates):
        key = f"{coordinate.name}.bandwidth"
        if coordinate.command_limit and key not in settings.given:
            most = coordinate.drive.stall_torque
            braking = max(most - abs(home.holding(i)), LEAST_SPARE * most) / home.inertia(i)
            move = min(TYPICAL_MOVE, coordinate.upper - coordinate.lower)
            strong_enough = max(2.0 * math.sqrt(braking / move), SLOWEST)
            layer[key] = _rounded(min(_quickest(settings, machine, i), strong_enough))
    return layer


def _speed_loops(settings: Settings, machine: Machine) -> dict[str, Any]:
    """PI gains whose zero cancels the mechanical pole, or lies at a fifth of the bandwidth."""
    layer: dict[str, Any] = {}
    home = machine.at()
    for i, coordinate in enumerate(machine.coordinates):
        (inertia, damping, _), bandwidth = home.load(i), _quickest(settings, machine, i)
        gains = {
            "kp": inertia * bandwidth,
            "ki": bandwidth * max(damping, 0.2 * inertia * bandwidth),
        }
        for name, value in gains.items():
            key = f"{coordinate.name}.{name}"
            if coordinate.command_limit and not {name, key} & settings.given.keys():
                layer[key] = _rounded(value)
    return layer


def critically_damped(inertia: float, bandwidth: float) -> dict[str, float]:
    """The PD gains that put both poles of a free inertia at −bandwidth [rad/s]."""
    return {"kp": inertia * bandwidth**2, "kd": 2 * inertia * bandwidth}


def stiff_pid_gains(
    settings: Settings, machine: Machine
) -> Iterator[tuple[Coordinate, tuple[float, float, float]]]:
    """Each driven coordinate's kp, ki and kd, for a PID that has no model to hold its load.

    Those that the settings do not give are as stiff as its inertia and the lag allow.
    """
    for i, (light, heavy) in sorted(_inertia_ranges(machine).items()):
        coordinate = machine.coordinates[i]
        if not coordinate.command_limit:
            continue
        values = settings.of(coordinate.name)
        lag = max(machine.period + values["command_delay"], SHORTEST_LAG)
        given = {
            name: float(values[name])
            for name in ("kp", "ki", "kd")
            if not {name, f"{coordinate.name}.{name}"}.isdisjoint(settings.given)
        }
        per_torque = command_for(coordinate.drive, 1.0, 0.0)
        damping = DAMPING_SHARE * light / lag * per_torque
        kp, kd = given.get("kp", STIFFNESS_SHARE * damping / lag), given.get("kd", damping)
        # From the kp and kd in use: an integral made for stiffer ones would make these unstable.
        corner = INTEGRAL_SHARE * min(kd / (heavy * per_torque), kp / kd) if kd else 0.0
        yield coordinate, (kp, given.get("ki", corner * kp), kd)


def _inertia_ranges(machine: Machine) -> dict[int, tuple[float, float]]:
    """The least and the most inertia that each coordinate's controller meets, over its poses.

    A joint of an arm feels least while the others are free to give way. The least values are then
    scaled down together, until no mode of the mechanism is lighter than they say.
    """
    ends = np.array(
        [
            (max(c.lower, c.home - math.pi), min(c.upper, c.home + math.pi))
            for c in machine.coordinates
        ]
    )
    poses = np.random.default_rng(0).uniform(ends[:, 0], ends[:, 1], (POSES, len(ends))).tolist()
    masses: list[list[np.ndarray]] = [[] for _ in machine.mechanisms]
    configuration = machine.at()
    for pose in [[c.home for c in machine.coordinates], *poses]:
        configuration.move(pose)
        for matrices, members in zip(masses, machine.mechanisms, strict=True):
            matrices.append(configuration.mass_matrix(members))
    ranges: dict[int, tuple[float, float]] = {}
    for matrices, members in zip(masses, machine.mechanisms, strict=True):
        mobility = np.linalg.inv(matrices)
        mobility[1:] /= LIGHTEST_POSE_ALLOWANCE
        light = 1.0 / np.einsum("pii->pi", mobility).max(axis=0)
        light /= np.linalg.eigvals(mobility * light).real.max()
        heavy = np.einsum("pii->pi", matrices).max(axis=0)
        ranges |= dict(zip(members, zip(light.tolist(), heavy.tolist(), strict=True), strict=True))
    return ranges


def _quickest(settings: Settings, machine: Machine, i: int) -> float:
    """The bandwidth [rad/s] that the sampling, the delay and the winding allow."""
    coordinate = machine.coordinates[i]
    lag = machine.period + settings.of(coordinate.name).get("command_delay", 0.0)
    return min(LAG_SHARE / (lag + coordinate.drive.lag), FASTEST)


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
