"""Every setting that a user can give, gathered from the packages that declare them."""

import re
from typing import Any

from clock_control.settings import CONTROL_SETTINGS, REFERENCE_SETTINGS, under
from clock_core.model.machine import SETTINGS as MACHINE_SETTINGS
from clock_core.ros.network import NETWORK
from clock_core.settings.kinds import FLAG, TEXT, Kind
from clock_core.settings.values import Setting, Settings
from clock_sim.settings.plant import PLANT_SETTINGS
from clock_sim.settings.run import RUN_SETTINGS


def _namespace(raw: Any) -> str:
    name = str(raw).strip("/")
    if name and not (len(name) < 200 and re.fullmatch(r"(/[A-Za-z_]\w*)+", f"/{name}", re.ASCII)):
        raise ValueError
    return name


# fmt: off
WIRING_SETTINGS = [
    Setting("scenario", "default", "", TEXT, "A bundled scenario, or a parameter file's path."),
    Setting("namespace", "", "", Kind(_namespace, "a ROS name such as left or lab/left"),
            "Holds the topics, services and clock, and prefixes the TF frames."),
    NETWORK,
    Setting("rviz", None, "", FLAG, "Launch RViz; auto is where there is a display."),
    Setting("tf", True, "", FLAG, "Launch robot_state_publisher."),
]
CONTROLLER_MODEL = Setting(
    "controller_model", "", "", TEXT,
    "A scenario or URDF of the machine as the controller believes it; by default the plant.")
# fmt: on
GROUPS = {
    "Running": [*WIRING_SETTINGS, *RUN_SETTINGS],
    "Machine": MACHINE_SETTINGS,
    "Plant": PLANT_SETTINGS,
    "Controller": [*CONTROL_SETTINGS, CONTROLLER_MODEL],
    "Reference": REFERENCE_SETTINGS,
}
DEFAULTS = under(Settings(setting for group in GROUPS.values() for setting in group), {})
