"""What each joint carries: its inertia, its weight and its payload, under the settings."""

import math
from collections.abc import Mapping
from typing import Any

from clock_core.errors import InputError
from clock_core.machine.bodies import (
    ZERO,
    Body,
    Mass,
    Payload,
    Vector,
    add_scaled,
    as_vector,
    cross,
    dot,
)
from clock_core.maths.mechanics import Joint
from clock_core.settings.schema import TERM, tagged
from clock_core.settings.values import Settings, given_or


def payload_of(body: Body, settings: Settings, coupled: bool) -> Payload:
    """A joint's payload. The bare `payload_mass` goes once on each arm, at its end."""
    name = body.joint.name
    values = settings.of(name)
    shift = values["payload_x"], values["payload_y"], values["payload_z"]
    if values["link_mass"] and not body.mass:
        raise InputError(f"{name} carries no mass for link_mass to scale; use payload_mass")
    scale = values["link_mass"] / body.mass if values["link_mass"] else 1.0
    is_placed = settings["payload_radius"] is not None or any(
        settings[f"payload_{a}"] for a in "xyz"
    )
    if not values["payload_mass"] or not (
        f"{name}.payload_mass" in settings.given or _ends_arm(body, is_placed)
    ):
        return Payload(0.0, None, shift, scale)
    if values["payload_radius"] is None and not (_has_tip(body, coupled) or any(shift)):
        raise InputError(f"{name} carries no frame off its axis, so set its payload_radius")
    return Payload(values["payload_mass"], values["payload_radius"], shift, scale)


def _has_tip(body: Body, coupled: bool) -> bool:
    return bool(body.slides or body.reach or (coupled and (len(body.links) > 1 or body.children)))


def carried(masses: Mapping[Body, Mass]) -> dict[Body, Mass]:
    """Each body's mass properties together with all that it carries, with every joint at zero."""
    totals = dict(masses)
    for body in sorted(masses, key=lambda body: -body.depth):
        if parent := body.parent:
            totals[parent] = totals[parent].plus(totals[body], body.origin - parent.origin)
    return totals


def build_joint(
    slot: int, body: Body, values: Mapping[str, Any], gravity: Vector, load: Payload | Mass
) -> Joint:
    """`load` is a lone joint's payload, or all that a coupled joint carries."""
    _check(body, values, isinstance(load, Mass))
    if isinstance(load, Mass):
        mass, moment = load.mass, as_vector(load.moment)
        inertia = mass if body.slides else float(load.tensor @ body.axis @ body.axis)
    else:
        radius = given_or(load.radius, body.reach)
        mass, bare = load.scale * body.mass, add_scaled(ZERO, load.scale, body.moment)
        moment = add_scaled(bare, load.mass * radius, body.outward)
        if any(load.shift):
            position = load.position(body)
            moment = add_scaled(bare, load.mass, position)
            radius = math.hypot(*cross(body.axis, position))
        if body.slides:
            inertia = given_or(values["inertia"], mass) + load.mass
        else:
            inertia = given_or(values["inertia"], load.scale * body.inertia)
            inertia += load.mass * radius * radius
        mass += load.mass
    joint = Joint(
        slot,
        inertia,
        ratio=body.gearing.ratio,
        offset=body.gearing.offset,
        cos_bend=math.cos(values["bend"]),
        damping=given_or(values["damping"], body.joint.damping),
        friction=given_or(values["friction"], body.joint.friction),
        **{key: values[key] for key in tagged(TERM)},
    )
    if body.slides:
        _weigh_slide(joint, add_scaled(ZERO, mass, gravity), body.axis, values)
    else:
        _weigh_hinge(joint, moment, gravity, body.axis, values)
    return joint


def _ends_arm(body: Body, is_placed: bool) -> bool:
    """True for the body at the end of a chain from the base that has the tool or the fingers."""
    inner = body.parent
    while inner and _arm_goes_on(inner, is_placed):
        inner = inner.parent
    return inner is None and not _arm_goes_on(body, is_placed)


def _arm_goes_on(body: Body, is_placed: bool) -> bool:
    """True if it carries just one body, which is no gripper's single jaw.

    A jaw is last, and has no frame at which a payload could go. Where the settings place the
    payload, it counts as one only if the body before it has a frame for the tool.
    """
    if len(body.children) != 1:
        return False
    return _has_tip(body.children[0], coupled=True) or (is_placed and len(body.links) == 1)


def _check(body: Body, values: Mapping[str, Any], coupled: bool) -> None:
    name = body.joint.name
    if values["makkar_r3"] > values["makkar_r2"]:
        raise InputError(f"{name}: makkar_r3 exceeds makkar_r2, so friction would add energy")
    if values["bend"] and not body.joint.mimic:
        raise InputError(f"{name} has its own motor; bend applies to a mimic joint")
    if values["bend"] and body.slides:
        raise InputError(f"{name} is prismatic; bend applies to a joint that turns")
    for key in ("inertia", "gravity_torque", "rest_angle") if coupled else ():
        if values[key] is not None:
            raise InputError(
                f"{name} is coupled to other joints, so its {key} depends on their pose and cannot "
                "be set; use payload_mass or rotor_inertia, or lock the others"
            )


def _weigh_slide(joint: Joint, weight: Vector, axis: Vector, values: Mapping[str, Any]) -> None:
    along, whole = dot(weight, axis), math.hypot(*weight)
    joint.weight_moment, joint.axial_moment = whole, along
    along = along if abs(along) > 1e-12 * whole else 0.0
    joint.weight = math.copysign(given_or(values["gravity_torque"], along), -along or 1.0)


def _weigh_hinge(
    joint: Joint, moment: Vector, gravity: Vector, axis: Vector, values: Mapping[str, Any]
) -> None:
    # The potential energy is −moment(angle) · gravity = −axial − size · cos(angle − rest).
    axial = dot(moment, axis) * dot(gravity, axis)
    along, ahead = dot(moment, gravity) - axial, dot(cross(axis, moment), gravity)
    weight, size = math.hypot(*moment) * math.hypot(*gravity), math.hypot(along, ahead)
    if size <= 1e-12 * weight:  # rounding alone: keep a vertical axis on the exact path
        size = along = ahead = 0.0
    joint.gravity_torque = given_or(values["gravity_torque"], size)
    joint.rest_angle = given_or(values["rest_angle"], math.atan2(ahead, along))
    joint.weight_moment = max(weight, given_or(values["gravity_torque"], 0.0))
    joint.axial_moment = axial
