"""The simulator as the hardware of ros2_control, under our controllers or a robot's own."""

from clock_bringup.experiment.scenario import DEFAULTS
from clock_bringup.launching.controllers import read_controllers
from clock_bringup.launching.processes import (
    announce,
    control_loop,
    controller_manager,
    rviz,
    spawner,
)
from clock_bringup.launching.ros2_control import OUR_CONTROLLERS, suited_settings
from clock_bringup.launching.session import COMMON_OPTIONS, Session, describe
from clock_bringup.launching.wiring import describe_run
from launch import Action, LaunchDescription

ARGUMENTS = (*DEFAULTS.declared, "out", "controllers", "spawn", *COMMON_OPTIONS)
FIXED = {"controller": "none", "timer_driven": "true", "tf": "true"}


def processes(session: Session) -> list[Action]:
    options = session.options
    controllers = read_controllers(options["controllers"], options["spawn"], OUR_CONTROLLERS)
    session.override(suited_settings(session.experiment, controllers))
    return [
        *announce(session, describe_run(session.experiment, "ros2_control")),
        *control_loop(session, plant_only=True),  # the nodes clock_sim and clock_markers
        *controller_manager(session, controllers),  # and robot_state_publisher
        *spawner(session, controllers),
        *rviz(session),
    ]


def generate_launch_description() -> LaunchDescription:
    return describe(__file__, processes, ARGUMENTS, fixed=FIXED)
