"""No solver ignores a setting, and no load reaches the controller's model.

The settings come from the schema, so a new one is tested as soon as it is declared.
"""

import numpy as np
import pytest

from clock_core.settings.schema import LOAD, MACHINE, MODEL, PLANT, SCHEMA, owned_by, tagged
from clock_core.settings.schema import SERVO as TAG_OF_SERVOS
from clock_lab import Experiment, InputError, simulate
from clock_sim.plant.state import CLOSED_FORM, GENERAL, LINEAR_RESPONSE, LONE

# Each is driven open-loop through zero and back, so that only the plant decides the trace.
SHAKEN = {"controller": "open_loop", "reference": "sine", "frequency": 1.5, "duration": 1}
START = {"initial_position": -0.01, "initial_velocity": 0.1}
MOTOR = {"drive": "voltage", "resistance": 8.0, "torque_constant": 0.2}
SERVO = {"drive": "position", "drive_kp": 1.0, "amplitude": 0.3}
PATHS = {
    "closed form": (CLOSED_FORM, {"amplitude": 0.1}),
    "lone": (LONE, {"amplitude": 0.1, "mount": "wall"}),
    "linear response": (LINEAR_RESPONSE, {"amplitude": 4, "inductance": 0.01, **MOTOR}),
    "backlash": (GENERAL, {"amplitude": 0.1, "backlash": 0.004, "rotor_inertia": 0.001}),
    "servo": (CLOSED_FORM, SERVO),
    "geared servo": (GENERAL, SERVO | MOTOR | {"drive": "position", "gear_friction": 0.1}),
    "coupled": (GENERAL, {"amplitude": 1, "model": "arm", "mount": "wall"}),
}
PAYLOAD = {"payload_mass": 0.2}
# A setting that acts only together with others.
NEEDS = {
    "gravity": {"mount": "wall"},
    "rest_angle": {"mount": "wall"},
    "payload_radius": PAYLOAD,
    "payload_x": PAYLOAD,
    "payload_y": PAYLOAD,
    "payload_z": PAYLOAD | {"mount": 45, "load_friction": 0.1},
    "breakaway": {"initial_velocity": 0, "mount": "table"},
    "makkar_r2": {"makkar_r1": 0.01, "initial_velocity": 0},
    "makkar_r3": {"makkar_r1": 0.01},
    "makkar_r5": {"makkar_r4": 0.01},
    "cogging_periods": {"cogging": 0.01},
    "drive": MOTOR | {"drive": "torque"},
    "motor_torque": {"drive": "torque"},
    "supply_voltage": MOTOR,
    "resistance": MOTOR,
    "inductance": MOTOR,
    "torque_constant": MOTOR,
    "current_limit": {"torque_constant": 0.2},
    **dict.fromkeys(tagged(TAG_OF_SERVOS), SERVO),
    "gear_ratio": {"rotor_inertia": 0.001},
    "backlash": {"rotor_inertia": 0.001},
    "encoder_side": {"backlash": 0.004, "rotor_inertia": 0.001},
    "kick": {"mount": "table"},
    "disturbance_time": {"disturbance": 0.01},
    "disturbance_duration": {"disturbance": 0.01},
    "seed": {"sensor_noise": 0.001},
}
# Where the usual change, to 0.03 or to 1.5 times the default, does not suit.
VALUES = {
    "mount": 30,
    "drive": "voltage",
    "encoder_side": "motor",
    "seed": 1,
    "link_mass": 0.5,
    "encoder_counts": 500,
}
ONLY_LONE = ("inertia", "gravity_torque", "rest_angle")
SETTINGS = [s.name for s in owned_by(MACHINE, PLANT) if MODEL not in s.tags]


def changed(name):
    default = SCHEMA[name].default
    is_scalable = isinstance(default, float) and 0 < default < np.inf
    return VALUES.get(name, 1.5 * default if is_scalable else 0.03)


def on_path(path, name=""):
    return Experiment(**SHAKEN | START | PATHS[path][1] | NEEDS.get(name, {}))


@pytest.mark.parametrize("path", PATHS)
def test_each_machine_takes_the_solver_that_it_is_meant_to_test(path):
    assert {state.solver for state in on_path(path).plant.coordinates} == {PATHS[path][0]}


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize("path", PATHS)
def test_a_setting_changes_the_trace_or_is_refused_by_name(path, name):
    before = on_path(path, name)
    joint = before.machine.names[-1]
    try:
        after = before.replace(
            **{name: {joint: changed(name)} if SCHEMA[name].per_joint else changed(name)}
        )
    except InputError as error:
        assert name in str(error)
        assert name == "bend" or (path == "coupled" and name in ONLY_LONE)
        return
    one, other = (simulate(each, compiled=False) for each in (before, after))
    if one.rows.shape == other.rows.shape:
        assert np.abs(np.nan_to_num(one.rows - other.rows)).max() > 1e-7


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (model, name)
        for model in ("clock", "arm")
        for name in tagged(LOAD)
        if model == "clock" or name not in ONLY_LONE
    ],
)
def test_a_load_does_not_reach_the_controllers_model(model, name, tmp_path):
    Experiment(model=model, mount="wall").save(known := tmp_path / "known.yaml")
    plain = Experiment(known, controller_model=str(known))
    loaded = plain.replace(**{name: changed(name)})
    assert loaded.nominal.coordinates == plain.nominal.coordinates
    assert loaded.nominal.payloads == plain.nominal.payloads


def test_every_other_setting_of_the_machine_says_how_it_is_built():
    """A new setting of the machine must be tagged as a load, or be added here on purpose."""
    built = {"model", "count", "period", "mount", "gravity", "locked", "bend"}
    others = {s.name for s in owned_by(MACHINE) if not {LOAD, "motor"} & set(s.tags)}
    assert others == built
