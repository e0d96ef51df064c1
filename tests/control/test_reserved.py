"""A gain that is named like one of the simulator's settings."""

import pytest

from clock_bringup.settings import DEFAULTS
from clock_control.reserved import NAMES
from clock_control.settings import SETTINGS


def test_every_setting_that_the_controller_lacks_is_reserved():
    others = {name for name, setting in DEFAULTS.declared.items() if not setting.is_gain}
    assert set(NAMES) == others - {setting.name for setting in SETTINGS}


@pytest.mark.ros
def test_the_node_does_not_take_the_simulator_s_setting_for_the_gain(rig):
    (law := rig.folder / "law.py").write_text(
        "class Gains:\n    speed: float = 0.5\ndef joint_law(joint, gains, memory):\n    return 0.0\n"
    )
    rig.controller_alone(f"controller:={law}", "speed:=0")
    assert rig.get("law_gains") == ["gains.speed"]
    assert rig.get("hour_joint.gains.speed") == 0.5
