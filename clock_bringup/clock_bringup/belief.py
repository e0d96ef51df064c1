"""The machine as the controller believes it, where `controller_model` sets it apart."""

from pathlib import Path

from clock_bringup.scenario import MAX_MEGABYTES, bundled_scenarios, read_scenario
from clock_core.errors import InputError
from clock_core.files import locate
from clock_core.model.machine import Machine, build_machine
from clock_core.model.settings import SETTINGS
from clock_core.settings.values import XACRO, Settings, split_key

# The plant's loads are what the controller must not be told. How it is mounted, locked and driven
# carries over, unless the scenario says otherwise.
LOADS = {
    *("payload_mass", "payload_radius", "payload_x", "payload_y", "payload_z"),
    *("inertia", "gravity_torque", "rest_angle", "stiffness"),
    *("damping", "friction", "breakaway", "load_friction", *(f"makkar_r{i}" for i in range(1, 7))),
}
_OF_THE_MACHINE = {setting.name for setting in SETTINGS} - {"period"}


def believed_settings(settings: Settings) -> Settings:
    """The settings for the controller: the run's own, with the machine's replaced."""
    choice = settings["controller_model"]
    if not choice:
        return settings
    if Path(choice).suffix.lower() in (".urdf", ".xacro"):
        return settings.without(LOADS).updated({"model": choice})
    path = locate("controller_model", choice, bundled_scenarios(), MAX_MEGABYTES)
    layer = {
        key: value
        for key, value in read_scenario(path, settings["namespace"]).items()
        if key.startswith(XACRO) or split_key(key)[1] in _OF_THE_MACHINE
    }
    try:
        return settings.without(LOADS).updated(layer)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def believed_machine(settings: Settings, plant: Machine) -> Machine:
    if not settings["controller_model"]:
        return plant
    believed = believed_settings(settings)
    is_same_file = all(believed[key] == settings[key] for key in ("model", "count"))
    is_same = is_same_file and believed.xacro_arguments() == settings.xacro_arguments()
    machine = build_machine(believed, plant.robot if is_same else None)
    joints = [[m.names, [c.name for c in m.coordinates]] for m in (machine, plant)]
    if joints[0] != joints[1]:
        raise InputError(
            f"controller_model has the joints {', '.join(machine.names)}, "
            f"but the plant has {', '.join(plant.names)}"
        )
    return machine
