"""The simulator, its controller, robot_state_publisher, and RViz where there is a display."""

from clock_bringup.launching.processes import announce, control_loop, robot_state_publisher, rviz
from clock_bringup.launching.session import Session, describe
from launch import Action, LaunchDescription


def processes(session: Session) -> list[Action]:
    return [
        *announce(session),
        *control_loop(session),  # the nodes clock_sim, clock_controller and clock_markers
        *robot_state_publisher(session),  # unless tf:=false
        *rviz(session),  # unless rviz:=false
    ]


def generate_launch_description() -> LaunchDescription:
    return describe(__file__, processes)
