"""The nominal machine: the one that the controller knows, where `controller_model` sets it apart.

The controller is not told the plant's loads. How the plant is mounted, locked and driven carries
over, unless that scenario says otherwise.
"""

from pathlib import Path

from clock_bringup.experiment.scenario import MAX_MEGABYTES, bundled_scenarios, read_scenario
from clock_core.errors import InputError
from clock_core.files import locate
from clock_core.machine.build import build_machine
from clock_core.machine.machine import Machine
from clock_core.settings.schema import LOAD, MACHINE, MODEL, owned_by, tagged
from clock_core.settings.values import XACRO, Settings, split_key

_OF_THE_MACHINE = {setting.name for setting in owned_by(MACHINE)} - {"period"}


def nominal_settings(settings: Settings) -> Settings:
    """The settings for the controller: the run's own, with the machine's replaced."""
    choice = settings["controller_model"]
    if not choice:
        return settings
    if Path(choice).suffix.lower() in (".urdf", ".xacro"):
        return settings.without(tagged(LOAD)).updated({"model": choice})
    path = locate("controller_model", choice, bundled_scenarios(), MAX_MEGABYTES)
    layer = {
        key: value
        for key, value in read_scenario(path, settings["namespace"]).items()
        if key.startswith(XACRO) or split_key(key)[1] in _OF_THE_MACHINE
    }
    try:
        return settings.without(tagged(LOAD)).updated(layer)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def nominal_machine(settings: Settings, plant: Machine) -> Machine:
    if not settings["controller_model"]:
        return plant
    nominal = nominal_settings(settings)
    machine = build_machine(nominal, plant.robot if is_same_robot(nominal, settings) else None)
    joints = [[m.names, [c.name for c in m.coordinates]] for m in (machine, plant)]
    if joints[0] != joints[1]:
        raise InputError(
            f"controller_model has the joints {', '.join(machine.names)}, "
            f"but the plant has {', '.join(plant.names)}"
        )
    for known, real in zip(machine.joints, plant.joints, strict=True):
        if known.interface != real.interface:
            raise InputError(f"controller_model gives {real.name} another kind of drive")
    return machine


def is_same_robot(one: Settings, other: Settings) -> bool:
    is_same_file = all(one[name] == other[name] for name in tagged(MODEL))
    return is_same_file and one.xacro_arguments() == other.xacro_arguments()
