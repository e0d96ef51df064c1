"""The simulator as the hardware of ros2_control's joint_trajectory_controller."""

from clock_bringup.experiment.scenario import DEFAULTS
from clock_bringup.launching.processes import (
    announce,
    control_loop,
    controller_manager,
    rviz,
    trajectory_controller,
)
from clock_bringup.launching.ros2_control import suited_settings
from clock_bringup.launching.session import COMMON_OPTIONS, Session, describe
from clock_bringup.launching.wiring import describe_run
from launch import Action, LaunchDescription

ARGUMENTS = (*DEFAULTS.declared, "out", "controllers", *COMMON_OPTIONS)
FIXED = {"controller": "none", "timer_driven": "true", "tf": "true"}


def processes(session: Session) -> list[Action]:
    session.override(suited_settings(session.experiment))
    return [
        *announce(session, describe_run(session.experiment, "ros2_control")),
        *control_loop(session, plant_only=True),  # the nodes clock_sim and clock_markers
        *controller_manager(session),  # and robot_state_publisher
        *trajectory_controller(session),
        *rviz(session),
    ]


def generate_launch_description() -> LaunchDescription:
    return describe(__file__, processes, ARGUMENTS, fixed=FIXED)
